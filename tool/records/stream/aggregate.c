#include "records/stream/aggregate.h"

#include "base/containers/cursor.h"
#include "records/schema/leaves.h"

static void put_padded(struct out *out, const void *data, size_t size)
{
	out_bytes(out, data, size);
	out_repeat(out, 0, -size % 8);
}

void aggregate_encode(const struct aggregate *aggregate, struct out *out)
{
	struct aggregate_head head = aggregate->head;

	head.head_size = sizeof(head);
	head.name_size = strlen(aggregate->name) + 1;
	out_object(out, head);
	put_padded(out, aggregate->name, head.name_size);
	put_padded(out, aggregate->rows, head.row_count * sizeof(*aggregate->rows));
	put_padded(out, aggregate->keys, (size_t)head.row_count * head.key_size);
	put_padded(out, aggregate->values, (size_t)head.row_count * head.value_size);
	put_padded(out, aggregate->cells, head.cell_count * sizeof(*aggregate->cells));
	put_padded(out, aggregate->stacks, head.stack_count * sizeof(*aggregate->stacks));
	put_padded(out, aggregate->frames, head.frame_count * sizeof(*aggregate->frames));
}

static const void *take_padded(struct cursor *cursor, u32 count, u32 size)
{
	return cursor_take(cursor, ROUND_UP((u64)count * size, 8));
}

static bool shape_is_sound(const struct aggregate_head *head)
{
	if (head->kind != AGGREGATE_LINEAR_HIST)
		return head->kind < AGGREGATE_KINDS;
	return head->step > 0 && head->low <= head->high;
}

static bool ranges_are_sound(const struct aggregate *aggregate)
{
	const struct aggregate_head *head = &aggregate->head;
	u64 cells = 0;

	for (u32 i = 0; i < head->row_count; i++) {
		if (aggregate->rows[i].first_cell != cells)
			return false;
		cells += aggregate->rows[i].cell_count;
	}
	for (u32 i = 0; i < head->stack_count; i++) {
		const struct aggregate_stack *stack = &aggregate->stacks[i];

		if (stack->depth > AGGREGATE_DEPTH_MAX ||
		    (u64)stack->first_frame + stack->depth > head->frame_count)
			return false;
	}
	return cells == head->cell_count;
}

bool aggregate_decode(const struct record *record, struct aggregate *aggregate)
{
	struct cursor cursor = cursor_over(record->body, record->body_size);
	struct aggregate_head *head = &aggregate->head;

	cursor_copy(&cursor, head, sizeof(*head));
	if (head->head_size < sizeof(*head) || !head->name_size)
		return false;
	/* The first release did not set the flag. */
	if (head->kind == AGGREGATE_MAP)
		head->flags |= AGGREGATE_CUMULATIVE;
	take_padded(&cursor, 1, head->head_size - sizeof(*head));
	aggregate->name = take_padded(&cursor, 1, head->name_size);
	aggregate->rows = take_padded(&cursor, head->row_count, sizeof(*aggregate->rows));
	aggregate->keys = take_padded(&cursor, head->row_count, head->key_size);
	aggregate->values = take_padded(&cursor, head->row_count, head->value_size);
	aggregate->cells = take_padded(&cursor, head->cell_count, sizeof(*aggregate->cells));
	aggregate->stacks = take_padded(&cursor, head->stack_count, sizeof(*aggregate->stacks));
	aggregate->frames = take_padded(&cursor, head->frame_count, sizeof(*aggregate->frames));
	return !cursor.failed && !aggregate->name[head->name_size - 1] && shape_is_sound(head) &&
	       ranges_are_sound(aggregate);
}

const struct schema *aggregate_schema(const struct catalog *catalog, u32 index)
{
	return index < catalog->schemas.count ? catalog->schemas.items[index] : NULL;
}

struct address_search {
	void (*visit)(u64 address, void *context);
	void *context;
	const u8 *data;
};

static void visit_symbol(const struct field *field, u32 offset, void *context)
{
	const struct address_search *search = context;

	if (field->display == DISPLAY_SYMBOL && field->size == sizeof(u64) &&
	    aggregate_frame_is_kernel(load_u64(search->data + offset)))
		search->visit(load_u64(search->data + offset), search->context);
}

void aggregate_each_kernel_address(const struct catalog *catalog, const struct record *record,
				   void (*visit)(u64 address, void *context), void *context)
{
	struct address_search search = { .visit = visit, .context = context };
	struct aggregate aggregate;
	const struct aggregate_head *head = &aggregate.head;

	if (!aggregate_decode(record, &aggregate))
		return;
	for (u32 i = 0; i < head->frame_count; i++)
		if (aggregate_frame_is_kernel(aggregate.frames[i]) &&
		    aggregate.frames[i] != LOST_KERNEL_FRAMES)
			visit(aggregate.frames[i], context);
	for (u32 i = 0; i < head->row_count; i++) {
		search.data = aggregate_key(&aggregate, i);
		schema_each_leaf(aggregate_schema(catalog, head->key_schema), head->key_size,
				 visit_symbol, &search);
		search.data = aggregate_value(&aggregate, i);
		schema_each_leaf(aggregate_schema(catalog, head->value_schema), head->value_size,
				 visit_symbol, &search);
	}
}
