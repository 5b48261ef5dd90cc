/* Merging the keys of an aggregate that look alike once their stacks are cut short. */
#pragma once

#include "records/stream/aggregate.h"

/* The arrays of a merged aggregate. */
struct merged_rows {
	VEC(struct aggregate_row) rows;
	VEC(struct aggregate_cell) cells;
	struct out keys;
};

/*
 * `alike` gives each stack the index of the first that looks the same, and `symbols` the word for a
 * symbol_t that refers to it. The aggregate, which must have no values, then points into `merged`.
 */
void aggregate_merge(struct aggregate *aggregate, const struct schema *key_schema, const u32 *alike,
		     const u64 *symbols, struct merged_rows *merged);
void merged_rows_free(struct merged_rows *merged);
