/* A binary min-heap of pointers. All zeroes is an empty one; free it with vec_free(). */
#pragma once

#include "base/containers/vec.h"

struct heap_entry {
	u64 key;
	u64 tie_break; /* orders entries with equal keys */
	void *item;
};

/* items[0] is the least. */
typedef VEC(struct heap_entry) min_heap;

void heap_push(min_heap *heap, struct heap_entry entry);

/* These two need a heap that is not empty. */
void *heap_pop(min_heap *heap);
void heap_replace_least(min_heap *heap, struct heap_entry entry);
