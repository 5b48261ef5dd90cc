#include "base/containers/arena.h"

#include <stdlib.h>

#include "base/alloc.h"

#define CHUNK_SIZE (128U << 10)

/* Enough that a steady flow never calls malloc(). Chunks beyond these are freed. */
#define SPARES_MAX 64

static struct arena_chunk *take_spare(struct arena *arena)
{
	struct arena_chunk *chunk = arena->spares;

	arena->spares = chunk->next;
	arena->spare_count--;
	return chunk;
}

static void keep_as_spare(struct arena *arena, struct arena_chunk *chunk)
{
	if (chunk->size != CHUNK_SIZE || arena->spare_count == SPARES_MAX) {
		free(chunk);
		return;
	}
	chunk->next = arena->spares;
	arena->spares = chunk;
	arena->spare_count++;
}

static void append(struct arena *arena, struct arena_chunk *first, struct arena_chunk *last,
		   size_t size)
{
	*(arena->newest ? &arena->newest->next : &arena->oldest) = first;
	arena->newest = last;
	arena->size += size;
}

void arena_grow(struct arena *arena, size_t least)
{
	const size_t size = MAX(least, CHUNK_SIZE);
	struct arena_chunk *chunk = size == CHUNK_SIZE && arena->spares ?
					    take_spare(arena) :
					    xmalloc(sizeof(*chunk) + size);

	*chunk = (struct arena_chunk){ .size = size };
	append(arena, chunk, chunk, size);
}

static void drop_oldest(struct arena *arena)
{
	struct arena_chunk *chunk = arena->oldest;

	arena->oldest = chunk->next;
	if (!arena->oldest)
		arena->newest = NULL;
	arena->size -= chunk->size;
	keep_as_spare(arena, chunk);
}

void arena_drop_below(struct arena *arena, u64 mark)
{
	while (arena->oldest && arena->oldest->highest_mark < mark)
		drop_oldest(arena);
}

void arena_drop_all(struct arena *arena)
{
	while (arena->oldest)
		drop_oldest(arena);
}

void arena_move(struct arena *to, struct arena *from)
{
	from->most_moved = MAX(from->most_moved, from->size);
	if (from->oldest)
		append(to, from->oldest, from->newest, from->size);
	from->oldest = from->newest = NULL;
	from->size = 0;
}

void arena_refill(struct arena *arena, struct arena *from)
{
	while (from->spares && arena->spare_count < SPARES_MAX &&
	       (size_t)arena->spare_count * CHUNK_SIZE < arena->most_moved)
		keep_as_spare(arena, take_spare(from));
}

void arena_free(struct arena *arena)
{
	arena_drop_all(arena);
	while (arena->spares)
		free(take_spare(arena));
}
