/* One aggregate record in the making: cells come in any order, and equal ones are added up. */
#pragma once

#include "base/containers/intern.h"
#include "records/stream/aggregate.h"

struct table_cell {
	const struct interned *key;
	s64 bucket; /* cells with the same one are merged; it grows with their values */
	struct aggregate_cell cell;
};

/* Fill `name` and what the head says of kind, times and types. The rest starts as zero. */
struct snapshot_table {
	const char *name;
	struct aggregate_head head;

	struct intern keys; /* each followed by its value */
	VEC(struct table_cell) cells;
	struct intern stack_ids;
	VEC(struct aggregate_stack) stacks;
	VEC(u64) frames;
};

/* `row` is a key and then a value, of the sizes that the head gives. */
void snapshot_table_add(struct snapshot_table *table, const void *row, s64 bucket,
			const struct aggregate_cell *cell);

/*
 * The index of the stack that the bytes of `id` stand for. If it is new, this sets *is_new, and
 * the caller gives its frames at once.
 */
u32 snapshot_table_stack(struct snapshot_table *table, const void *id, size_t id_size, u32 pid,
			 u64 time, bool *is_new);
void snapshot_table_add_frames(struct snapshot_table *table, const u64 *frames, u32 depth);

/* Appends the body of its record. */
void snapshot_table_encode(struct snapshot_table *table, struct out *body);
void snapshot_table_free(struct snapshot_table *table);

/* Zeroes what tells equal keys apart: padding, and the bytes after the end of a string. */
void key_normalize(const struct schema *schema, u8 *key, u32 size);
