/* Building one aggregate record. Cells may come in any order, and equal ones are added up. */
#pragma once

#include "base/containers/intern.h"
#include "capture/snapshots/maps.h"
#include "records/stream/aggregate.h"

struct table_cell {
	size_t row; /* its offset in `rows` */
	s64 bucket; /* orders the cells of a key; those with the same bucket are merged */
	struct aggregate_cell cell;
};

/* The caller sets the first three members, except for the counts in the head. */
struct snapshot_table {
	const char *name;
	struct aggregate_head head;
	struct table *stack_cache; /* for map_stack() */

	u64 lost_stacks; /* updates, or keys of a plain map, whose stack could not be stored */
	struct out rows; /* keys, each with its value and padded to whole words; they repeat */
	VEC(struct table_cell) cells;
	struct intern stack_ids;
	VEC(struct aggregate_stack) stacks;
	VEC(u64) frames;
};

/* `row` is a key and then a value, of the sizes that the head gives. */
void snapshot_table_add(struct snapshot_table *table, const void *row, s64 bucket,
			const struct aggregate_cell *cell);

/* The index of the stack that `id` identifies. If *is_new, the caller adds its frames next. */
u32 snapshot_table_stack(struct snapshot_table *table, const void *id, size_t id_size, u32 pid,
			 u64 time, bool *is_new);

/* Appends a frame or a marker to the newest stack. */
void snapshot_table_add_word(struct snapshot_table *table, u64 word);

/* Appends entry `index` of a stack-trace map, or a marker if `map` is NULL or lacks the entry. */
void snapshot_table_add_frames(struct snapshot_table *table, const struct bpf_map *map, u32 index,
			       bool kernel);

/* Appends the body of its record. */
void snapshot_table_encode(struct snapshot_table *table, struct out *body);
void snapshot_table_free(struct snapshot_table *table);

void cell_merge(struct aggregate_cell *into, const struct aggregate_cell *cell);

/* Zeroes padding and the bytes after the end of strings, so that equal keys compare equal. */
void key_normalize(const struct schema *schema, u8 *key, u32 size);
