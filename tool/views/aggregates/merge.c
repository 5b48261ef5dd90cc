#include "views/aggregates/merge.h"

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/containers/intern.h"
#include "base/guard.h"
#include "records/schema/leaves.h"

struct renumbering {
	u8 *key;
	const u32 *alike;
	const u64 *symbols;
	u32 stack_count;
};

struct placed_cell {
	u32 row;
	const struct aggregate_cell *cell;
};

static void renumber_stack(const struct field *field, u32 offset, void *context)
{
	const struct renumbering *renumbering = context;
	u8 *index = renumbering->key + offset;

	if (field->display == DISPLAY_STACK && field->size >= sizeof(u32) &&
	    load_u32(index) < renumbering->stack_count)
		memcpy(index, &renumbering->alike[load_u32(index)], sizeof(u32));
	if (field->display == DISPLAY_SYMBOL && field->size == sizeof(u64) &&
	    load_u64(index) - SYMBOL_IN_STACK < renumbering->stack_count)
		memcpy(index, &renumbering->symbols[load_u64(index) - SYMBOL_IN_STACK],
		       sizeof(u64));
}

static int by_row_and_value(const void *left, const void *right)
{
	const struct placed_cell *a = left, *b = right;

	return COMPARE(a->row, b->row)				       ?:
		       COMPARE(!a->cell->negative, !b->cell->negative) ?:
		       a->cell->negative ? COMPARE(b->cell->most, a->cell->most) :
					   COMPARE(a->cell->least, b->cell->least);
}

void aggregate_merge(struct aggregate *aggregate, const struct schema *key_schema, const u32 *alike,
		     const u64 *symbols, struct merged_rows *merged)
{
	const u32 key_size = aggregate->head.key_size;
	AUTO_FREE u8 *key = xmalloc(key_size);
	struct renumbering renumbering = { key, alike, symbols, aggregate->head.stack_count };
	AUTO(intern_free) struct intern keys = {};
	VEC(struct placed_cell) cells = {};

	for (u32 i = 0; i < aggregate->head.row_count; i++) {
		const struct aggregate_row *row = &aggregate->rows[i];
		const struct aggregate_cell *first = aggregate->cells + row->first_cell;
		u32 place;

		memcpy(key, aggregate_key(aggregate, i), key_size);
		schema_each_leaf(key_schema, key_size, renumber_stack, &renumbering);
		place = intern_bytes(&keys, key, key_size)->index;
		for (u32 cell = 0; cell < row->cell_count; cell++)
			vec_push(&cells, (struct placed_cell){ place, first + cell });
	}
	vec_for_each(each, &keys.entries) {
		out_bytes(&merged->keys, (*each)->bytes, key_size);
		vec_push(&merged->rows, (struct aggregate_row){});
	}
	vec_sort(&cells, by_row_and_value);
	vec_for_each(placed, &cells) {
		struct aggregate_row *row = &merged->rows.items[placed->row];

		if (!row->cell_count++)
			row->first_cell = merged->cells.count;
		vec_push(&merged->cells, *placed->cell);
	}
	vec_free(&cells);
	aggregate->head.row_count = merged->rows.count;
	aggregate->rows = merged->rows.items;
	aggregate->cells = merged->cells.items;
	aggregate->keys = (const u8 *)merged->keys.data;
}

void merged_rows_free(struct merged_rows *merged)
{
	vec_free(&merged->rows);
	vec_free(&merged->cells);
	out_free(&merged->keys);
}
