#include "capture/snapshots/table.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "records/schema/leaves.h"
#include "records/values/scalar.h"

void snapshot_table_add(struct snapshot_table *table, const void *row, s64 bucket,
			const struct aggregate_cell *cell)
{
	const u32 size = table->head.key_size + table->head.value_size;

	vec_push(&table->cells,
		 (struct table_cell){ intern_bytes(&table->keys, row, size), bucket, *cell });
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

/* Keys of up to 8 bytes sort as little-endian numbers, and longer ones as strings. */
static int compare_keys(const struct interned *a, const struct interned *b, u32 key_size)
{
	if (key_size <= sizeof(u64))
		for (u32 i = key_size; i--;)
			if (a->bytes[i] != b->bytes[i])
				return COMPARE((u8)a->bytes[i], (u8)b->bytes[i]);
	return memcmp(a->bytes, b->bytes, a->size);
}

static int by_key_and_bucket(const void *left, const void *right, void *key_size)
{
	const struct table_cell *a = left, *b = right;

	if (a->key == b->key)
		return COMPARE(a->bucket, b->bucket);
	return compare_keys(a->key, b->key, *(u32 *)key_size);
}

void cell_merge(struct aggregate_cell *into, const struct aggregate_cell *cell)
{
	into->count += cell->count;
	into->least = MIN(into->least, cell->least);
	into->most = MAX(into->most, cell->most);
	into->sum_high += cell->sum_high + __builtin_add_overflow(into->sum, cell->sum, &into->sum);
}

void snapshot_table_encode(struct snapshot_table *table, struct out *body)
{
	struct aggregate_head head = table->head;
	VEC(struct aggregate_cell) cells = {};
	VEC(struct aggregate_row) rows = {};
	struct out keys = {}, values = {};

	if (table->cells.count)
		qsort_r(table->cells.items, table->cells.count, sizeof(*table->cells.items),
			by_key_and_bucket, &head.key_size);
	vec_for_each(item, &table->cells) {
		if (item == table->cells.items || item->key != item[-1].key) {
			vec_push(&rows, (struct aggregate_row){ .first_cell = cells.count });
			out_bytes(&keys, item->key->bytes, head.key_size);
			out_bytes(&values, item->key->bytes + head.key_size, head.value_size);
		} else if (item->bucket == item[-1].bucket) {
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
	vec_free(&cells);
	vec_free(&rows);
	out_free(&keys);
	out_free(&values);
}

void snapshot_table_free(struct snapshot_table *table)
{
	intern_free(&table->keys);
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
