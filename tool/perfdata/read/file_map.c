#include "perfdata/read/file_map.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/files/file.h"
#include "base/guard.h"

static const u8 *map_at(const u8 *place, size_t size, int fd)
{
	void *data =
		mmap((void *)place, size, PROT_READ, MAP_PRIVATE | (place ? MAP_FIXED : 0), fd, 0);

	if (data == MAP_FAILED)
		return NULL;
	madvise(data, size, MADV_SEQUENTIAL);
	return data;
}

void file_map_open(struct file_map *map, int fd, u64 size)
{
	AUTO_CLOSE int own = size && is_private(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
	const u8 *data = own < 0 ? NULL : map_at(NULL, size, own);

	if (data)
		*map = (struct file_map){
			.data = data, .size = size, .wanted_from = SIZE_MAX, .fd = take_fd(&own)
		};
}

void file_map_close(struct file_map *map)
{
	if (!map->data)
		return;
	munmap((void *)map->data, map->size);
	close(map->fd);
	*map = (struct file_map){};
}

int file_map_check(const struct file_map *map, struct error *err)
{
	struct stat status;

	if (!map->data || (!fstat(map->fd, &status) && (u64)status.st_size >= map->size))
		return 0;
	fail(err, FILE_MAP_SHRANK);
	return error_hint(err, FILE_MAP_SHRANK_HINT);
}

/* Maps the file again in place. MADV_DONTNEED keeps the page tables, and slows each time. */
int file_map_forget_pages(struct file_map *map, struct error *err)
{
	const size_t oldest = map->front - MIN(map->front, FILE_MAP_KEPT_MAX);
	const size_t wanted = MAX(MIN(map->wanted_from, map->front), oldest);

	map->used = 0;
	map->kept_from = wanted - wanted % getpagesize();
	if (!map->kept_from || map_at(map->data, map->kept_from, map->fd))
		return 0;
	return fail_errno(err, "cannot map it into memory");
}
