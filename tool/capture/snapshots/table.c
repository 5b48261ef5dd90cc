#include "capture/snapshots/table.h"

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/containers/word_sort.h"
#include "base/guard.h"
#include "records/schema/leaves.h"
#include "records/values/scalar.h"

#define LOOK_AHEAD 24UL

/* A spare word lets a row of no size be read too. */
static u32 row_words(const struct aggregate_head *head)
{
	return MAX(ROUND_UP(head->key_size + head->value_size, sizeof(u64)) / sizeof(u64), 1);
}

static bool are_same_row(const struct snapshot_table *table, size_t one, size_t other)
{
	for (u32 i = 0; one != other && i < row_words(&table->head); i++)
		if (load_u64(table->rows.data + one + i * sizeof(u64)) !=
		    load_u64(table->rows.data + other + i * sizeof(u64)))
			return false;
	return true;
}

void snapshot_table_add(struct snapshot_table *table, const void *row, s64 bucket,
			const struct aggregate_cell *cell)
{
	const size_t room = row_words(&table->head) * sizeof(u64);
	char *copy = out_reserve(&table->rows, room);
	size_t at = table->rows.size;

	memset(copy + room - sizeof(u64), 0, sizeof(u64));
	memcpy(copy, row, table->head.key_size + table->head.value_size);
	/* The slots of a plain histogram come together. */
	if (at && are_same_row(table, at - room, at))
		at -= room;
	table->rows.size = at + room;
	vec_push(&table->cells, (struct table_cell){ at, bucket, *cell });
}

u32 snapshot_table_stack(struct snapshot_table *table, const void *id, size_t id_size, u32 pid,
			 u64 time, bool *is_new)
{
	const u32 index = intern_bytes(&table->stack_ids, id, id_size)->index;

	*is_new = index == table->stacks.count;
	if (*is_new)
		vec_push(&table->stacks, (struct aggregate_stack){
						 .time = time,
						 .pid = pid,
						 .first_frame = table->frames.count,
					 });
	return index;
}

void snapshot_table_add_word(struct snapshot_table *table, u64 word)
{
	vec_push(&table->frames, word);
	vec_last(&table->stacks)->depth++;
}

void snapshot_table_add_frames(struct snapshot_table *table, const struct bpf_map *map, u32 index,
			       bool kernel)
{
	const struct stored_stack *stack = map ? map_stack(table->stack_cache, map, index) : NULL;

	if (!stack)
		snapshot_table_add_word(table, kernel ? LOST_KERNEL_FRAMES : LOST_USER_FRAMES);
	for (u32 i = 0; stack && i < stack->depth; i++) {
		/* Garbage from a broken chain must not pass for a kernel frame or a marker. */
		if (!kernel && i && (s64)stack->frames[i] < 0 && (s64)stack->frames[i - 1] > 0) {
			snapshot_table_add_word(table, TRUNCATED_FRAMES);
			break;
		}
		snapshot_table_add_word(table, stack->frames[i]);
	}
}

/* Keys of up to 8 bytes sort as little-endian numbers, and longer ones as strings. Then buckets. */
static u64 sort_word(u32 index, u32 word, const void *context)
{
	const struct snapshot_table *table = context;
	const struct table_cell *cell = &table->cells.items[index];
	const char *row = table->rows.data + cell->row;
	const u32 key_size = table->head.key_size;

	if (word == 0)
		return key_size && key_size <= sizeof(u64) ? load_u64(row) << (64 - 8 * key_size) :
							     0;
	if (word <= row_words(&table->head))
		return __builtin_bswap64(load_u64(row + (word - 1) * sizeof(u64)));
	return (u64)cell->bucket ^ 1ULL << 63;
}

void cell_merge(struct aggregate_cell *into, const struct aggregate_cell *cell)
{
	into->count += cell->count;
	into->least = MIN(into->least, cell->least);
	into->most = MAX(into->most, cell->most);
	into->sum_high += cell->sum_high + __builtin_add_overflow(into->sum, cell->sum, &into->sum);
}

/* In sorted order, the cells and their rows lie all over memory. */
static ALWAYS_INLINE void look_ahead(const struct snapshot_table *table, const u32_list *order,
				     size_t at)
{
	const struct table_cell *cells = table->cells.items;

	if (at + 2 * LOOK_AHEAD >= order->count)
		return;
	__builtin_prefetch(&cells[order->items[at + 2 * LOOK_AHEAD]]);
	__builtin_prefetch(&cells[order->items[at + 2 * LOOK_AHEAD]].cell.reserved);
	__builtin_prefetch(table->rows.data + cells[order->items[at + LOOK_AHEAD]].row);
}

void snapshot_table_encode(struct snapshot_table *table, struct out *body)
{
	const struct sort_words words = { row_words(&table->head) + 2, sort_word, table };
	struct aggregate_head head = table->head;
	VEC(struct aggregate_cell) cells = {};
	VEC(struct aggregate_row) rows = {};
	struct out keys = {}, values = {};
	u32_list order = {};

	word_sort(table->cells.count, &words, &order);
	vec_reserve(&cells, order.count);
	for (size_t i = 0; i < order.count; i++) {
		const struct table_cell *item = &table->cells.items[order.items[i]];
		const struct table_cell *before =
			i ? &table->cells.items[order.items[i - 1]] : NULL;
		const char *row = table->rows.data + item->row;

		look_ahead(table, &order, i);
		if (!before || !are_same_row(table, before->row, item->row)) {
			vec_push(&rows, (struct aggregate_row){ .first_cell = cells.count });
			out_bytes(&keys, row, head.key_size);
			out_bytes(&values, row + head.key_size, head.value_size);
		} else if (item->bucket == before->bucket) {
			cell_merge(vec_last(&cells), &item->cell);
			continue;
		}
		vec_push(&cells, item->cell);
		vec_last(&rows)->cell_count++;
	}
	head.row_count = rows.count;
	head.cell_count = cells.count;
	head.stack_count = table->stacks.count;
	head.frame_count = table->frames.count;
	aggregate_encode(&(struct aggregate){ head, table->name, rows.items, (u8 *)keys.data,
					      (u8 *)values.data, cells.items, table->stacks.items,
					      table->frames.items },
			 body);
	vec_free(&order);
	vec_free(&cells);
	vec_free(&rows);
	out_free(&keys);
	out_free(&values);
}

void snapshot_table_free(struct snapshot_table *table)
{
	out_free(&table->rows);
	intern_free(&table->stack_ids);
	vec_free(&table->cells);
	vec_free(&table->stacks);
	vec_free(&table->frames);
}

struct key_copy {
	const u8 *from;
	u8 *to;
};

static void copy_leaf(const struct field *field, u32 offset, void *context)
{
	const struct key_copy *copy = context;
	const u32 first = offset * 8 + field->bit_offset;
	u32 size = field->size;

	for (u32 bit = first; bit < first + field->bit_size && bit / 8 < offset + size; bit++)
		copy->to[bit / 8] |= copy->from[bit / 8] & 1U << bit % 8;
	if (field->kind == FIELD_STRING && !string_is_unreadable(copy->from + offset, size))
		size = strnlen((const char *)copy->from + offset, size);
	if (!field->bit_size)
		memcpy(copy->to + offset, copy->from + offset, size);
}

void key_normalize(const struct schema *schema, u8 *key, u32 size)
{
	AUTO_FREE u8 *original = NULL;

	if (!schema || !schema->fields.count)
		return;
	original = xmemdup(key, size);
	memset(key, 0, size);
	schema_each_leaf(schema, size, copy_leaf, &(struct key_copy){ original, key });
}
