#include "perfdata/write/destination.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/files/create.h"
#include "base/guard.h"
#include "perfdata/header/attr.h"

/*
 * perf needs the features to open a file, and Perfetto reads a file from front to back and wants
 * them after the data. So that a killed run's file has them there, they are kept ahead of the
 * growing data, behind a hole that is large enough to make moving them rare.
 */
#define GAP_MIN (1U << 20)
#define GAP_RATIO 16

/* Always makes a new file: an existing one may have another owner, mode or hard link. */
static int replace_file(const char *path, struct error *err)
{
	const char *name = basename(path);
	AUTO_FREE char *old_name = xasprintf("%s.old", name);
	AUTO_CLOSE int dir = open_output_folder(path, err);
	struct stat status;
	int fd;

	if (dir < 0)
		return -1;
	if (!fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) &&
	    (status.st_size ? renameat(dir, name, dir, old_name) : unlinkat(dir, name, 0)))
		return fail_errno(err, "cannot rename %s to %s", path, old_name);
	fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, RECORDING_MODE);
	return fd < 0 ? fail_errno(err, "cannot write %s", path) : fd;
}

int destination_open(struct destination *to, const char *path, struct error *err)
{
	const bool standard = is_standard_output(path);
	struct stat status;

	*to = (struct destination){ .name = standard ? "standard output" : path, .is_pipe = true };
	if (standard) {
		to->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		if (to->fd < 0)
			return fail_errno(err, "cannot write %s", to->name);
	} else if (!stat(path, &status) && !S_ISREG(status.st_mode)) {
		to->fd = open_for_output(path, O_WRONLY, RECORDING_MODE, err);
	} else {
		to->is_pipe = false;
		to->fd = replace_file(path, err);
	}
	if (to->fd < 0)
		return -1;
	if (!isatty(to->fd))
		return 0;
	fail_usage(err, "will not write a recording to a terminal");
	return error_hint(err, "send it to a pipe or a file, as in `-o - | perf script -i -`");
}

void destination_close(struct destination *to)
{
	guard_close(&to->fd);
	out_free(&to->feature_contents);
	vec_free(&to->feature_table);
}

static int write_at(const struct destination *to, const void *data, size_t size, u64 offset)
{
	for (size_t done = 0; done < size;) {
		const ssize_t count = pwrite(to->fd, (const u8 *)data + done, size - done,
					     (off_t)(offset + done));

		if (count < 0 && errno != EINTR)
			return -1;
		done += MAX(count, 0);
	}
	return 0;
}

static int fail_to_write(const struct destination *to, struct error *err)
{
	fail_errno(err, "cannot write %s", to->name);
	if (!to->is_pipe && to->header.data.size)
		error_hint(err, "`bpftrace-lite script` reads the records that it has");
	return -1;
}

static int send_to_pipe(struct destination *to, struct out *bytes, struct error *err)
{
	to->size += bytes->size;
	return out_write(bytes, to->fd) ? fail_to_write(to, err) : 0;
}

static void describe_event_for_pipe(struct out *out, const struct event *event)
{
	size_t start = begin_record(out, RECORD_ATTR);

	attr_write(out, &event->attr);
	out_bytes(out, event->ids.items, event->ids.count * sizeof(u64));
	end_record(out, start);
	if (!event->ids.count)
		return;

	/* EVENT_DESC has the names too, but with many events it is too large for a record. */
	start = begin_record(out, RECORD_EVENT_UPDATE);
	put_u64(out, EVENT_UPDATE_NAME);
	put_u64(out, event->ids.items[0]);
	put_padded(out, event->name, 1);
	end_record(out, start);
}

static void describe_feature_for_pipe(struct out *out, enum header_feature feature,
				      const struct out *content)
{
	const size_t padded = ROUND_UP(content->size, sizeof(u64));
	size_t start;

	if (feature == HEADER_TRACING_DATA) {
		start = begin_record(out, RECORD_TRACING_DATA);
		put_u32(out, padded);
		end_record(out, start);
		out_bytes(out, content->data, content->size);
		out_repeat(out, 0, padded - content->size);
	} else if (sizeof(struct perf_event_header) + sizeof(u64) + padded <= RECORD_SIZE_MAX) {
		start = begin_record(out, RECORD_FEATURE);
		put_u64(out, feature);
		out_bytes(out, content->data, content->size);
		end_record(out, start);
	}
}

static int begin_pipe(struct destination *to, const struct catalog *catalog,
		      const struct features *features, struct error *err)
{
	AUTO(out_free) struct out bytes = {};

	put_u64(&bytes, FILE_MAGIC);
	put_u64(&bytes, PIPE_HEADER_SIZE);
	vec_for_each(event, &catalog->events)
		describe_event_for_pipe(&bytes, *event);
	for (u32 feature = 0; feature < HEADER_FEATURES; feature++)
		if (features_have(features, feature))
			describe_feature_for_pipe(&bytes, feature, &features->contents[feature]);
	return send_to_pipe(to, &bytes, err);
}

static int begin_file(struct destination *to, const struct catalog *catalog, struct error *err)
{
	struct file_header *header = &to->header;
	AUTO(out_free) struct out bytes = {};
	struct section ids = { .offset = sizeof(*header) };

	*header = (struct file_header){ .magic = FILE_MAGIC,
					.size = sizeof(*header),
					.attr_size = WRITTEN_ATTR_SIZE + sizeof(ids) };
	out_object(&bytes, *header);
	vec_for_each(event, &catalog->events)
		out_bytes(&bytes, (*event)->ids.items, (*event)->ids.count * sizeof(u64));

	header->attrs = (struct section){ bytes.size, catalog->events.count * header->attr_size };
	vec_for_each(event, &catalog->events) {
		ids = (struct section){ ids.offset + ids.size, (*event)->ids.count * sizeof(u64) };
		attr_write(&bytes, &(*event)->attr);
		out_object(&bytes, ids);
	}

	to->size = header->data.offset = bytes.size;
	memcpy(bytes.data, header, sizeof(*header));
	return write_at(to, bytes.data, bytes.size, 0) ? fail_to_write(to, err) : 0;
}

/* Replaces the file's features. They are written with the next records. */
static void set_features(struct destination *to, const struct features *features)
{
	to->header.features[0] = features->present;
	to->feature_contents.size = to->feature_table.count = to->features_offset = 0;
	for (u32 feature = 0; feature < HEADER_FEATURES; feature++) {
		const struct out *content = &features->contents[feature];

		if (!features_have(features, feature))
			continue;
		vec_push(&to->feature_table,
			 (struct section){ to->feature_contents.size, content->size });
		out_bytes(&to->feature_contents, content->data, content->size);
	}
}

int destination_begin(struct destination *to, const struct catalog *catalog,
		      const struct features *features, struct error *err)
{
	if (to->is_pipe)
		return begin_pipe(to, catalog, features, err);
	if (begin_file(to, catalog, err))
		return -1;
	set_features(to, features);
	return 0;
}

/*
 * After a failed write, cuts the file back to the last batch that was written whole, which frees
 * room for the header on a copy-on-write file system too. A data size of 0 tells readers that there
 * is no feature table.
 */
static int give_up(struct destination *to, struct error *err)
{
	struct section *data = &to->header.data;

	fail_to_write(to, err);
	if (!ftruncate(to->fd, (off_t)(data->offset + data->size)))
		data->size = 0;
	write_at(to, &to->header, sizeof(to->header), 0);
	return -1;
}

/*
 * Appends records and a new feature table, and then updates the header. If that would overwrite the
 * features' contents, they first move to `gap` bytes after the table.
 */
static int extend_file(struct destination *to, struct out *records, u64 gap, struct error *err)
{
	const struct out *contents = &to->feature_contents;
	struct file_header header = to->header;
	const u64 start = header.data.offset + header.data.size;
	const u64 end = start + records->size + to->feature_table.count * sizeof(struct section);
	const bool moves = end > to->features_offset;
	bool failed;

	header.data.size += records->size;
	if (moves)
		to->features_offset = end + gap;
	vec_for_each(section, &to->feature_table) {
		put_u64(records, to->features_offset + section->offset);
		put_u64(records, section->size);
	}
	failed = (moves && write_at(to, contents->data, contents->size, to->features_offset)) ||
		 write_at(to, records->data, records->size, start) ||
		 write_at(to, &header, sizeof(header), 0);
	records->size = 0;
	if (failed)
		return give_up(to, err);
	to->header = header;
	to->size = end + contents->size;
	return 0;
}

int destination_append(struct destination *to, struct out *records, struct error *err)
{
	if (to->is_pipe)
		return send_to_pipe(to, records, err);
	return extend_file(to, records, MAX(GAP_MIN, GAP_RATIO * to->feature_contents.size), err);
}

/* Closes the gap, so that a finished file is laid out as perf's are. */
static int end_file(struct destination *to, const struct features *features, struct error *err)
{
	AUTO(out_free) struct out no_records = {};

	set_features(to, features);
	if (extend_file(to, &no_records, 0, err))
		return -1;
	return ftruncate(to->fd, (off_t)to->size) ? fail_to_write(to, err) : 0;
}

int destination_end(struct destination *to, const struct features *features, struct error *err)
{
	if (!to->is_pipe && end_file(to, features, err))
		return -1;

	/* A network file system may report a full disk only now. */
	return close(take_fd(&to->fd)) ? fail_to_write(to, err) : 0;
}
