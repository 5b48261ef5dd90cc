#include "capture/sideband/file_details.h"

#include <time.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "capture/sideband/sideband.h"
#include "records/stream/build.h"
#include "records/stream/details.h"
#include "symbols/held/held_files.h"

/* A file that is mapped again and again is handed over this often, so that its extract is kept. */
#define HAND_OVER_PERIOD_NS NS_PER_SECOND

struct known_file {
	struct file_version version;
	u64 stamp; /* 0 if we could not read the file last time */
	u64 handed_at;
};

/* Changes when the file is written, or when its inode number goes to another file. */
static u64 stamp_of(const struct stat *status, u64 generation)
{
	const u64 parts[] = { nanoseconds_of(&status->st_mtim), nanoseconds_of(&status->st_ctim),
			      status->st_size, generation };

	return hash_bytes(parts, sizeof(parts)) | 1;
}

/* If the process has gone, we may have opened a later file with the same path and inode number. */
static bool is_too_new(const struct stat *status, const struct mapped_file *file, u64 time)
{
	/* Prefer ctime, since `cp -p` sets mtime back; but deleting a file changes its ctime. */
	const u64 changed = nanoseconds_of(status->st_nlink ? &status->st_ctim : &status->st_mtim);
	const u64 age = monotonic_ns() - (time + SIDEBAND_LEAD_NS);
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	/* A time in the future wraps around, and tells nothing. */
	return time && nanoseconds_of(&now) - changed < age && !mapped_file_is_in_use(file);
}

static void add_record(const struct file_version *version, const char *path, struct out *records)
{
	struct file_body fixed = {
		.major = version->key.major,
		.minor = version->key.minor,
		.inode = version->key.inode,
		.build_id_size = version->build_id.size,
	};
	AUTO(out_free) struct out body = {};

	memcpy(fixed.build_id, version->build_id.bytes, version->build_id.size);
	out_object(&body, fixed);
	out_bytes(&body, path, strlen(path) + 1);
	build_private(records, PRIVATE_FILE, origin_at(version->learnt_at), body.data, body.size);
}

static struct known_file *remember(struct file_details *details, const struct file_key *key)
{
	struct interned *entry;

	if (details->files.count == FILE_RECORDS_REMEMBERED)
		file_details_free(details);
	entry = intern_bytes(&details->inodes, key, sizeof(*key));
	if (!entry->value) {
		vec_push(&details->files, (struct known_file){});
		entry->value = details->files.count;
	}
	return &details->files.items[entry->value - 1];
}

static struct mapped_file file_of(const struct mmap2_body *mapping, const char *path)
{
	return (struct mapped_file){
		.key = { mapping->major, mapping->minor, mapping->inode },
		.path = path,
		.pid = mapping->pid,
		.start = mapping->start,
		.end = mapping->start + mapping->length,
	};
}

static bool may_be_binary(const struct mapped_file *file)
{
	return file->key.inode && file->path[0] == '/' && !starts_with(file->path, "/dev/");
}

bool file_details_find_subvolume(struct mmap2_body *mapping, const char *path)
{
	struct mapped_file file = file_of(mapping, path);

	if (!may_be_binary(&file) || !mapped_file_find_subvolume(&file))
		return false;
	mapping->minor = file.key.minor;
	return true;
}

bool file_details_add(struct file_details *details, const struct mmap2_body *mapping,
		      const char *path, u64 time, struct out *records)
{
	const struct mapped_file file = file_of(mapping, path);
	struct file_version version = { .key = file.key, .learnt_at = time };
	AUTO_CLOSE int fd = -1;
	struct known_file *known;
	struct stat status;
	u64 stamp;

	if (!may_be_binary(&file))
		return true;
	known = remember(details, &file.key);
	fd = held_files_open_inode(&file.key);
	if (fd < 0)
		fd = mapped_file_open(&file);
	if (fd < 0 || fstat(fd, &status) || is_too_new(&status, &file, time)) {
		/* Or the mapping would get the names of the last file that had this inode. */
		add_record(&version, path, records);
		known->stamp = 0;
		return false;
	}
	stamp = stamp_of(&status, mapping->inode_generation);
	if (known->stamp != stamp) {
		version.build_id = build_id_of_file(fd);
		known->version = version;
		known->stamp = stamp;
		add_record(&version, path, records);
	} else if (time < known->handed_at + HAND_OVER_PERIOD_NS) {
		return true;
	}
	known->handed_at = time;
	held_files_add(take_fd(&fd), &status, &known->version, &file, !time);
	return true;
}

void file_details_only_hold(struct file_details *details, const struct mmap2_body *mapping,
			    const char *path)
{
	const struct mapped_file file = file_of(mapping, path);

	if (!may_be_binary(&file) || intern_find(&details->inodes, &file.key, sizeof(file.key)))
		return;
	remember(details, &file.key);
	held_files_add_unopened(&file);
}

void file_details_free(struct file_details *details)
{
	intern_free(&details->inodes);
	vec_free(&details->files);
}
