/* A stable sort by time, which costs little for what is nearly sorted. */
#pragma once

#include "base/containers/vec.h"

struct timed {
	u64 time;
	const void *item;
};

/* Working memory, to be used again. All zeroes is an empty one. */
struct time_sorter {
	VEC(size_t) run_ends;
	VEC(struct timed) spare;
	u32_list places;
};

void time_sort(struct time_sorter *sorter, struct timed *items, size_t count);
void time_sorter_free(struct time_sorter *sorter);
