/*
 * Memory for records that leave in roughly the order in which they came. Each has a mark, such as
 * its time, and a chunk is used again once all its marks have passed. All zeroes is an empty one.
 */
#pragma once

#include "base/types.h"

struct arena_chunk {
	struct arena_chunk *next;
	u64 highest_mark;
	size_t size, used;
	u64 bytes[];
};

struct arena {
	struct arena_chunk *oldest, *newest;
	size_t size; /* of those chunks together */
	struct arena_chunk *spares;
	u32 spare_count;
	size_t most_moved; /* the largest `size` at an arena_move() from it */
};

void arena_grow(struct arena *arena, size_t least);

/* Room for `size` bytes, aligned for u64. It never moves. */
static inline void *arena_take(struct arena *arena, size_t size, u64 mark)
{
	struct arena_chunk *chunk;

	size = ROUND_UP(size, sizeof(u64));
	if (unlikely(!arena->newest || arena->newest->size - arena->newest->used < size))
		arena_grow(arena, size);
	chunk = arena->newest;
	chunk->highest_mark = MAX(chunk->highest_mark, mark);
	chunk->used += size;
	return (u8 *)chunk->bytes + chunk->used - size;
}

/* These release the chunks whose marks are all below `mark`, and every chunk. */
void arena_drop_below(struct arena *arena, u64 mark);
void arena_drop_all(struct arena *arena);

/* Gives all that is in use to `to`, without a copy. */
void arena_move(struct arena *to, struct arena *from);

/* The way back: an arena that is moved from takes as many spare chunks as it may need. */
void arena_refill(struct arena *arena, struct arena *from);

void arena_free(struct arena *arena);
