/*
 * The flight recorder's memory: a queue of chunks, each with the records that a recording would
 * have of some time, and with the user names that those need. A chunk does not change once it is
 * sealed, so a dump can write it out while recording goes on.
 */
#pragma once

#include <stdatomic.h>

#include "base/containers/out.h"
#include "base/containers/vec.h"

struct chunk_head {
	u64 start, end;
	u64 triggers_before; /* how many the run has had before it */
	u64 names_round;     /* of the name keeper */
};

struct chunk {
	atomic_uint owners;
	struct chunk_head head;
	size_t size;
	void *records;
};

typedef VEC(struct chunk *) chunk_list;

/* All zeroes is an empty one. */
struct chunk_buffer {
	struct chunk_head head; /* of the open chunk */
	struct out open;
	chunk_list sealed; /* in order of time; those before `first` have left */
	size_t first;
	u64 size;  /* of the sealed chunks in it */
	u64 total; /* of all that it has ever had */
};

/* Ends the open chunk at next.start, and opens another. */
void chunk_buffer_seal(struct chunk_buffer *buffer, struct chunk_head next);

/* NULL if there is none. */
const struct chunk *chunk_buffer_oldest(const struct chunk_buffer *buffer);
void chunk_buffer_drop_oldest(struct chunk_buffer *buffer);

/* The first chunk that ends after `time`, which may be the open one. */
const struct chunk_head *chunk_buffer_at(const struct chunk_buffer *buffer, u64 time);

/* Appends every sealed chunk to `list`. The caller, on any thread, must chunk_put() each. */
void chunk_buffer_share(const struct chunk_buffer *buffer, chunk_list *list);
void chunk_put(struct chunk *chunk);

void chunk_buffer_free(struct chunk_buffer *buffer);
