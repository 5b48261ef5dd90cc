/*
 * A recording mapped into memory, so that its records are sorted and printed where they lie. If the
 * file shrinks meanwhile, the rest of its last page reads as zeroes, and later pages raise SIGBUS.
 */
#pragma once

#include "base/error.h"

/* To bound the resident size, the pages are unmapped after each time this much has been read. */
#define FILE_MAP_RESIDENT (4U << 20)

/* But up to this much of the latest stays, if it will be read again. */
#define FILE_MAP_KEPT_MAX (20U << 20)

#define FILE_MAP_SHRANK "the recording shrank, or its disk failed, while it was being read"
#define FILE_MAP_SHRANK_HINT \
	"the output is incomplete; run again once nothing else writes to the file"

/* All zeroes has nothing mapped. */
struct file_map {
	const u8 *data;
	size_t size;
	size_t used;	    /* since pages were last unmapped */
	size_t front;	    /* how far it has been read */
	size_t wanted_from; /* what will be read again starts here; its user sets this */
	size_t kept_from;   /* what has been read from here on is still mapped */
	int fd;
};

/*
 * Maps the first `size` bytes. Maps nothing if it cannot, or if another user could change a record
 * after it has been checked.
 */
void file_map_open(struct file_map *map, int fd, u64 size);
void file_map_close(struct file_map *map);

/* Fails if the file has shrunk. If it has not, everything read so far was valid. */
int file_map_check(const struct file_map *map, struct error *err);

static inline bool file_map_holds(const struct file_map *map, const void *at)
{
	return (uintptr_t)at - (uintptr_t)map->data < map->size;
}

int file_map_forget_pages(struct file_map *map, struct error *err);

/* Call after reading a record. Pointers into the map stay valid, unless it fails. */
static inline int file_map_use(struct file_map *map, const void *record, size_t size,
			       struct error *err)
{
	const size_t offset = (uintptr_t)record - (uintptr_t)map->data;

	if (offset >= map->size || (offset >= map->kept_from && offset < map->front))
		return 0;
	map->front = MAX(map->front, offset + size);
	map->used += size;
	return likely(map->used < FILE_MAP_RESIDENT) ? 0 : file_map_forget_pages(map, err);
}
