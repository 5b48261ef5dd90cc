#include "capture/sideband/file_details.h"

#include <sys/stat.h>

#include "base/guard.h"
#include "records/stream/build.h"
#include "records/stream/details.h"
#include "symbols/elf/build_id.h"
#include "symbols/elf/held_files.h"

#define FILES_REMEMBERED 65536

static void add_record(int fd, const struct mapped_file *file, u64 time, struct out *records)
{
	const struct build_id id = build_id_of_file(fd);
	struct file_body fixed = {
		.major = file->key.major,
		.minor = file->key.minor,
		.inode = file->key.inode,
		.build_id_size = id.size,
	};
	AUTO(out_free) struct out body = {};

	memcpy(fixed.build_id, id.bytes, id.size);
	out_object(&body, fixed);
	out_bytes(&body, file->path, strlen(file->path) + 1);
	build_private(records, PRIVATE_FILE, origin_at(time), body.data, body.size);
}

bool file_details_add(struct file_details *details, const struct mmap2_body *mapping,
		      const char *path, u64 time, struct out *records)
{
	const struct mapped_file file = {
		.key = { mapping->major, mapping->minor, mapping->inode },
		.path = path,
		.pid = mapping->pid,
		.start = mapping->start,
		.end = mapping->start + mapping->length,
	};
	AUTO_CLOSE int fd = -1;
	struct interned *known;
	struct stat status;
	u64 version;

	if (!mapping->inode || path[0] != '/' || strncmp(path, "/dev/", 5) == 0)
		return true;
	fd = held_file_open(&file);
	if (fd < 0 || fstat(fd, &status))
		return false;
	if (details->known.entries.count == FILES_REMEMBERED)
		intern_free(&details->known);
	known = intern_bytes(&details->known, &file.key, sizeof(file.key));
	version = (hash_bytes(&status.st_mtim, sizeof(status.st_mtim)) + status.st_size) | 1;
	if (known->value != version)
		add_record(fd, &file, time, records);
	known->value = version;
	return true;
}

void file_details_free(struct file_details *details)
{
	intern_free(&details->known);
}
