/* A radix sort, for things that are too many to call a comparison for each pair of. */
#pragma once

#include "base/containers/vec.h"

/* Each thing is ordered by `count` words, of which the first weighs most. */
struct sort_words {
	u32 count;
	u64 (*get)(u32 index, u32 word, const void *context);
	const void *context;
};

/* Appends the indexes below `count` in ascending order of their words, and then of themselves. */
void word_sort(u32 count, const struct sort_words *words, u32_list *order);
