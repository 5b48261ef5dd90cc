#include "perfdata/read/recording.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "perfdata/header/attr.h"

#define ATTR_ENTRY_MAX 4096
#define COPY_SIZE (256U << 10)

int open_scratch_file(struct error *err)
{
	/* Prefer /var/tmp, since /tmp is often a tmpfs. */
	const char *folder = getenv("TMPDIR") ?: access("/var/tmp", W_OK) ? "/tmp" : "/var/tmp";
	AUTO_FREE char *path = xasprintf("%s/bpftrace-lite-XXXXXX", folder);
	const int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0) {
		fail_errno(err, "cannot make a temporary file in %s", folder);
		return error_hint(err, "set TMPDIR to a folder that you can write to");
	}
	unlink(path);
	return fd;
}

/* Reads until `size` bytes have come or the input ends. */
static ssize_t read_fully(int fd, void *to, size_t size, struct error *err)
{
	size_t done = 0;

	while (done < size) {
		const ssize_t got = read(fd, (u8 *)to + done, size - done);

		if (got < 0 && errno != EINTR)
			return fail_errno(err, "cannot read");
		if (!got)
			break;
		done += MAX(got, 0);
	}
	return (ssize_t)done;
}

static bool holds(const struct recording *recording, struct section section)
{
	return section.offset <= recording->size &&
	       section.size <= recording->size - section.offset;
}

/* Replaces the contents of `out` with a section that the file holds. */
static int read_section(const struct recording *recording, struct section section, struct out *out,
			struct error *err)
{
	ssize_t got;

	out->size = 0;
	if (lseek(recording->fd, (off_t)section.offset, SEEK_SET) < 0)
		return fail_errno(err, "cannot seek");
	got = read_fully(recording->fd, out_reserve(out, section.size), section.size, err);
	out->size = MAX(got, 0);
	return got < 0 ? -1 : 0;
}

static struct wire wire_over(const struct recording *recording, const struct out *out)
{
	return (struct wire){ cursor_over(out->data, out->size), recording->features.swapped };
}

static struct section wire_section(struct wire *wire)
{
	const u64 offset = wire_u64(wire);

	return (struct section){ offset, wire_u64(wire) };
}

static int open_input(struct recording *recording, const char *path, bool force, struct error *err)
{
	const bool standard = strcmp(path, "-") == 0;
	struct stat status;

	recording->fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (recording->fd < 0 || fstat(recording->fd, &status))
		return fail_errno(err, "cannot open");
	if (S_ISDIR(status.st_mode)) {
		recording->directory = recording->fd;
		recording->fd = open_regular(recording->directory, "data");
		if (recording->fd < 0 || fstat(recording->fd, &status))
			return fail(err, "not a perf.data file: it is a directory");
	}
	if (isatty(recording->fd))
		return fail(err, "not a perf.data file: it is a terminal");

	/* As in perf: a recording names files for us to open, and root can open any. */
	if (!standard && !force && !geteuid() && status.st_uid) {
		fail(err, "belongs to user %u, and root does not trust it", status.st_uid);
		return error_hint(err, "read it as that user, or give --force");
	}
	recording->seekable = S_ISREG(status.st_mode) && lseek(recording->fd, 0, SEEK_CUR) == 0;
	recording->size = recording->seekable ? status.st_size : 0;
	recording->modified = status.st_mtime;
	return 0;
}

static int refuse_magic(const void *start, size_t size, struct error *err)
{
	static const struct {
		const char *magic, *tool;
	} packers[] = {
		{ "\x1f\x8b", "gzip" },
		{ "\xfd\x37zXZ", "xz" },
		{ "\x28\xb5\x2f\xfd", "zstd" },
		{ "BZh", "bzip2" },
	};

	if (!size)
		return fail(err, "not a perf.data file: it is empty");
	if (memcmp(start, "PERFFILE", sizeof(u64)) == 0)
		return fail(err, "has version 1 of the perf.data format, which is not supported");
	fail(err, "not a perf.data file");
	for (size_t i = 0; i < ARRAY_SIZE(packers); i++)
		if (memcmp(start, packers[i].magic, strlen(packers[i].magic)) == 0)
			error_hint(err, "it is compressed: %s -dc FILE | bpftrace-lite script -i -",
				   packers[i].tool);
	return -1;
}

static int refuse_cut_header(struct error *err)
{
	return fail(err, "the recording is incomplete: it ends within its header");
}

/* The file format has its features at the end, so from a pipe it must be copied to a file first. */
static int store_pipe(struct recording *recording, struct error *err)
{
	AUTO_FREE void *buffer = xmalloc(COPY_SIZE);
	AUTO_CLOSE int copy = open_scratch_file(err);
	ssize_t size = PIPE_HEADER_SIZE;

	if (copy < 0)
		return -1;
	memcpy(buffer, &recording->header, size);
	for (; size > 0; size = read_fully(recording->fd, buffer, COPY_SIZE, err)) {
		if (write_all(copy, buffer, size))
			return fail_errno(err, "cannot copy it to a temporary file");
		recording->size += size;
	}
	close(recording->fd);
	recording->fd = take_fd(&copy);
	recording->seekable = true;
	return (int)size;
}

static int read_header(struct recording *recording, struct out *buffer, struct error *err)
{
	struct file_header *header = &recording->header;
	struct wire wire;

	if (recording->size < sizeof(*header))
		return refuse_cut_header(err);
	if (read_section(recording, (struct section){ 0, sizeof(*header) }, buffer, err))
		return -1;
	wire = wire_over(recording, buffer);
	header->magic = wire_u64(&wire);
	header->size = wire_u64(&wire);
	header->attr_size = wire_u64(&wire);
	header->attrs = wire_section(&wire);
	header->data = wire_section(&wire);
	header->unused = wire_section(&wire);
	for (size_t i = 0; header->size >= sizeof(*header) && i < ARRAY_SIZE(header->features); i++)
		header->features[i] = wire_u64(&wire);

	/*
	 * The feature bitmap is an array of longs. perf always sets HOSTNAME, so if that bit is
	 * clear after a 64-bit swap, the writer's longs had 32 bits.
	 */
	if (wire.swapped && !(header->features[0] >> HEADER_HOSTNAME & 1))
		header->features[0] = header->features[0] << 32 | header->features[0] >> 32;

	if (header->size < offsetof(struct file_header, features) ||
	    header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct section) ||
	    header->attr_size > ATTR_ENTRY_MAX || header->attrs.size < header->attr_size ||
	    header->attrs.size / header->attr_size > EVENTS_MAX ||
	    header->data.offset < header->size || header->data.offset > INT64_MAX ||
	    header->data.size > INT64_MAX - header->data.offset)
		return fail(err, "damaged: its header has impossible sizes");
	return holds(recording, header->attrs) ? 0 : refuse_cut_header(err);
}

struct event *recording_add_event(struct catalog *catalog, const struct perf_event_attr *attr,
				  struct wire ids, struct error *err)
{
	struct event *event;

	if (catalog->events.count >= EVENTS_MAX ||
	    catalog->events_by_id.count + cursor_left(&ids.cursor) / sizeof(u64) > EVENT_IDS_MAX) {
		fail(err, "has more than %u events or %u ids", EVENTS_MAX, EVENT_IDS_MAX);
		return NULL;
	}
	event = catalog_add_event(catalog, attr, "");
	while (cursor_left(&ids.cursor) >= sizeof(u64))
		catalog_add_id(catalog, event, wire_u64(&ids));
	return event;
}

static int read_events(struct recording *recording, struct catalog *catalog, struct out *buffer,
		       struct error *err)
{
	const struct file_header *header = &recording->header;
	u64 room = EVENT_IDS_MAX * sizeof(u64);

	for (u64 at = 0; at + header->attr_size <= header->attrs.size; at += header->attr_size) {
		struct section section = { header->attrs.offset + at, header->attr_size };
		struct perf_event_attr attr;
		struct wire entry;

		if (read_section(recording, section, buffer, err))
			return -1;
		entry = wire_over(recording, buffer);
		attr_read(&entry, header->attr_size - sizeof(section), &attr);
		section = wire_section(&entry);
		if (section.size > room)
			return fail(err, "damaged: its events claim more than %u ids",
				    EVENT_IDS_MAX);
		room -= section.size;
		if (!holds(recording, section))
			return refuse_cut_header(err);
		if (read_section(recording, section, buffer, err) ||
		    !recording_add_event(catalog, &attr, wire_over(recording, buffer), err))
			return -1;
	}
	return 0;
}

/* A missing or impossible feature section is not an error: the records can still be read. */
static int read_features(struct recording *recording, struct out *buffer, struct error *err)
{
	const struct file_header *header = &recording->header;
	const u64 bits = header->features[0];
	const struct section table = { header->data.offset + header->data.size,
				       __builtin_popcountll(bits) * sizeof(struct section) };
	u64 room = FEATURES_SIZE_MAX;
	struct wire wire;

	recording->cut = !header->data.size || !holds(recording, table);
	if (recording->cut)
		return 0;
	if (read_section(recording, table, buffer, err))
		return -1;
	wire = wire_over(recording, buffer);
	for (u64 left = bits; left; left &= left - 1) {
		const u32 feature = __builtin_ctzll(left);
		const struct section section = wire_section(&wire);

		if (!holds(recording, section) || section.size > room) {
			recording->cut = true;
		} else if (feature && feature < HEADER_FEATURES) {
			room -= section.size;
			if (read_section(recording, section,
					 features_start(&recording->features, feature), err))
				return -1;
		}
	}
	return 0;
}

int recording_open(struct recording *recording, const char *path, bool force,
		   struct catalog *catalog, struct error *err)
{
	struct file_header *header = &recording->header;
	AUTO(out_free) struct out buffer = {};
	ssize_t got;

	*recording = (struct recording){ .fd = -1, .directory = -1 };
	if (open_input(recording, path, force, err))
		return -1;
	got = read_fully(recording->fd, header, PIPE_HEADER_SIZE, err);
	if (got < 0)
		return -1;
	recording->features.swapped = header->magic == bswap_64(FILE_MAGIC);
	if (header->magic != FILE_MAGIC && !recording->features.swapped)
		return refuse_magic(header, got, err);
	if (got < (ssize_t)PIPE_HEADER_SIZE)
		return refuse_cut_header(err);

	recording->is_pipe =
		header->size ==
		(recording->features.swapped ? bswap_64(PIPE_HEADER_SIZE) : PIPE_HEADER_SIZE);
	if (recording->is_pipe)
		return 0;
	if (!recording->seekable && store_pipe(recording, err))
		return -1;
	if (read_header(recording, &buffer, err) || read_events(recording, catalog, &buffer, err))
		return -1;
	return read_features(recording, &buffer, err);
}

void recording_close(struct recording *recording)
{
	guard_close(&recording->fd);
	guard_close(&recording->directory);
	features_free(&recording->features);
}
