/* Reading one of the header's aggregates: see include/bpftrace-lite/cells.h. */
#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "capture/snapshots/reader.h"
#include "records/schema/leaves.h"

struct reading {
	const struct script_aggregate *aggregate;
	struct stack_store *stacks;
	u32 current_generation;
	struct snapshot_table *table;
	struct kept_cells *kept; /* for a preview, the cells go here first */
	u32 bytes_as_given;	 /* the key's size if it is only numbers, without gaps */

	/* The current cell. */
	u8 *key;
	u64 created;
	struct btl_key_owner owner;
	bool stack_lost;
};

static void add_tiered_frames(struct reading *reading, u32 id, bool kernel)
{
	const u32 tier = (id >> BTL_STACK_TIER_SHIFT) - 1;

	if (id != BTL_NO_STACK)
		snapshot_table_add_frames(
			reading->table,
			tier < BTL_STACK_TIERS ? reading->aggregate->stacks[tier] : NULL,
			id % (1U << BTL_STACK_TIER_SHIFT), kernel);
}

static void add_tiered_stack(struct reading *reading, const u8 *key)
{
	struct btl_stack_v1 stack;

	memcpy(&stack, key, sizeof(stack));
	vec_last(&reading->table->stacks)->pid = stack.pid;
	add_tiered_frames(reading, stack.kernel, true);
	add_tiered_frames(reading, stack.user, false);
}

/* Returns the head of the frames, or NULL if there are none. */
static const struct btl_stack_head *add_frames(struct reading *reading, u64 id, u64 if_lost)
{
	const struct btl_stack_head *head =
		reading->stacks ? stack_store_find(reading->stacks, id) : NULL;

	if (!head && id != BTL_NO_STACK)
		snapshot_table_add_word(reading->table, if_lost);
	for (u32 i = 0; head && i < MIN(head->depth, AGGREGATE_SIDE_MAX); i++)
		snapshot_table_add_word(reading->table, ((const u64 *)(head + 1))[i]);
	if (head && head->is_cut)
		snapshot_table_add_word(reading->table, TRUNCATED_FRAMES);
	return head;
}

static void add_stack(struct reading *reading, const u8 *key)
{
	struct aggregate_stack *added = vec_last(&reading->table->stacks);
	const struct btl_stack_head *head;
	struct btl_stack stack;
	u64 kernel_time;

	memcpy(&stack, key, sizeof(stack));
	added->pid = stack.pid;
	head = add_frames(reading, stack.kernel, LOST_KERNEL_FRAMES);
	added->time = kernel_time = head ? head->time : added->time;
	head = add_frames(reading, stack.user, LOST_USER_FRAMES);
	if (!head)
		return;
	added->time = head->time;
	snapshot_table_add_word(reading->table, STACK_NOTES);
	snapshot_table_add_word(reading->table, kernel_time);
	for (u32 i = 0; i < MIN(head->top_count, BTL_TOPS); i++)
		snapshot_table_add_word(reading->table, head->tops[i]);
}

static bool is_lost(const struct snapshot_table *table, const struct aggregate_stack *stack)
{
	const u64 *frames = table->frames.items;

	return stack->depth && (frames[stack->first_frame] == LOST_KERNEL_FRAMES ||
				frames[stack->first_frame + stack->depth - 1] == LOST_USER_FRAMES);
}

/* Replaces a struct btl_stack in the key by the index of its frames. */
static void index_stack(const struct field *field, u32 offset, void *context)
{
	struct reading *reading = context;
	struct snapshot_table *table = reading->table;
	u8 *key = reading->key + offset;
	bool is_new;
	u32 index;

	if (field->display != DISPLAY_STACK || !is_stack_size(field->size))
		return;
	index = snapshot_table_stack(table, key, field->size, 0, reading->created, &is_new);
	if (is_new && field->size == sizeof(struct btl_stack))
		add_stack(reading, key);
	else if (is_new)
		add_tiered_stack(reading, key);
	reading->stack_lost |= is_lost(table, &table->stacks.items[index]);
	memset(key, 0, field->size);
	memcpy(key, &index, sizeof(index));
}

/* Replaces a user address in the key by the index of a stack of that one frame. */
static void index_symbol(const struct field *field, u32 offset, void *context)
{
	struct reading *reading = context;
	u8 *key = reading->key + offset;
	struct {
		u64 address;
		struct btl_key_owner owner;
	} id = { .owner = reading->owner };
	bool is_new;
	u64 word;

	if (field->display != DISPLAY_SYMBOL || field->size != sizeof(u64))
		return;
	id.address = load_u64(key);
	if ((s64)id.address <= 0)
		return;
	word = SYMBOL_IN_STACK + snapshot_table_stack(reading->table, &id, sizeof(id), id.owner.pid,
						      reading->created, &is_new);
	if (is_new) {
		vec_last(&reading->table->stacks)->is_symbol = true;
		snapshot_table_add_word(reading->table, id.address);
	}
	memcpy(key, &word, sizeof(word));
}

static void count_bytes_as_given(const struct field *field, u32 offset, void *context)
{
	struct reading *reading = context;

	if (offset == reading->bytes_as_given && !field->bit_size && field->kind != FIELD_STRING &&
	    field->display != DISPLAY_STACK)
		reading->bytes_as_given += field->size;
	else
		reading->bytes_as_given = UINT32_MAX;
}

static s64 bucket_of(const struct btl_cell_id *id)
{
	const s64 fine = id->fine & ~BTL_NEGATIVE;

	return (id->fine & BTL_NEGATIVE ? -1 - fine : fine) * 0x10000 + id->linear;
}

static void add_cell(struct reading *reading, u8 *whole_key, const struct btl_cell *cell)
{
	const struct btl_cell_id *id = (const void *)whole_key;
	u8 *key = whole_key + sizeof(*id);
	const struct schema *schema = reading->aggregate->key_schema;
	const u32 size = reading->aggregate->head.key_size;

	reading->key = key;
	reading->created = cell->created;
	reading->stack_lost = false;
	if (reading->bytes_as_given != size) {
		key_normalize(schema, key, size);
		schema_each_leaf(schema, size, index_stack, reading);
	}
	if (reading->aggregate->owner_offset) {
		memcpy(&reading->owner, whole_key + reading->aggregate->owner_offset,
		       sizeof(reading->owner));
		schema_each_leaf(schema, size, index_symbol, reading);
	}
	if (reading->stack_lost)
		reading->table->lost_stacks += cell->count;
	snapshot_table_add(reading->table, key, bucket_of(id),
			   &(struct aggregate_cell){
				   .count = cell->count,
				   .least = MIN(cell->least, cell->most),
				   .most = cell->most,
				   .sum = cell->sum,
				   .sum_high = cell->carries,
				   .negative = !!(id->fine & BTL_NEGATIVE),
			   });
	reading->key = NULL;
}

static void keep_cell(struct kept_cells *kept, u8 *key, size_t size, const struct btl_cell *cell)
{
	struct btl_cell_id *id = (void *)key;
	struct btl_cell *into;
	u32 index;

	id->generation = id->cpu = 0;
	index = intern_bytes(&kept->keys, key, size)->index;
	if (index == kept->cells.count) {
		vec_push(&kept->cells, *cell);
		return;
	}
	into = &kept->cells.items[index];
	into->count += cell->count;
	into->least = MIN(into->least, cell->least);
	into->most = MAX(into->most, cell->most);
	into->carries += cell->carries + __builtin_add_overflow(into->sum, cell->sum, &into->sum);
}

static void take_cell(u8 *key, const struct btl_cell *cell, void *context)
{
	struct reading *reading = context;

	if (reading->kept)
		keep_cell(reading->kept, key, bpf_map__key_size(reading->aggregate->map), cell);
	else
		add_cell(reading, key, cell);
}

static const struct btl_cell empty_cell = { .least = UINT64_MAX };

int open_direct_cells(struct aggregate_reader *reader, struct error *err)
{
	const struct btl_direct *direct = &reader->aggregate->direct;
	const struct bpf_map *map = reader->aggregate->direct_map;

	if (!direct->buckets)
		return 0;
	reader->direct = map_mmap(map, err);
	if (!reader->direct)
		return -1;
	for (u32 first = direct->first; first < bpf_map__max_entries(map); first += direct->stride)
		for (u32 i = 0; i < 2 * direct->buckets; i++)
			reader->direct[first + i] = empty_cell;
	return 0;
}

void set_direct_cells_aside(struct aggregate_reader *reader, u32 generation)
{
	const struct btl_direct *direct = &reader->aggregate->direct;
	const u32 end = reader->direct ? bpf_map__max_entries(reader->aggregate->direct_map) : 0;

	for (u32 first = direct->first + generation % 2 * direct->buckets; first < end;
	     first += direct->stride) {
		for (u32 fine = 0; fine < direct->buckets; fine++) {
			struct btl_cell *cell = &reader->direct[first + fine];

			if (!cell->count)
				continue;
			vec_push(&reader->aside, (struct direct_cell){ { .fine = fine }, *cell });
			*cell = empty_cell;
		}
	}
}

/*
 * Finding a large map empty takes milliseconds. The cells that were new at the last reading may be
 * of the generation that it left.
 */
static bool maps_may_have_cells(struct aggregate_reader *reader)
{
	struct btl_aggregate *state = (void *)(reader->section + reader->aggregate->offset);
	const bool had_new_cells = reader->had_new_cells;

	if (!reader->aggregate->notes_new_cells)
		return true;
	reader->had_new_cells = __atomic_exchange_n(&state->has_new_cells, 0, __ATOMIC_SEQ_CST);
	if (!reader->had_new_cells)
		reader->shared.last_count = reader->hot.last_count = 0;
	return reader->had_new_cells || had_new_cells;
}

int read_cells(struct aggregate_reader *reader, u32 current_generation,
	       struct snapshot_table *table, struct error *err)
{
	const struct script_aggregate *aggregate = reader->aggregate;
	struct reading reading = { aggregate, reader->stacks, current_generation, .table = table };
	const struct sweep shared = { aggregate->map, current_generation, take_cell, &reading };
	const struct sweep hot = { aggregate->hot, current_generation, take_cell, &reading };

	if (table->head.flags & AGGREGATE_PREVIEW)
		reading.kept = &reader->kept;
	schema_each_leaf(aggregate->key_schema, aggregate->head.key_size, count_bytes_as_given,
			 &reading);
	if (maps_may_have_cells(reader) &&
	    (sweep_cells(&reader->shared, &shared, err) || sweep_cells(&reader->hot, &hot, err)))
		return -1;
	for (u32 parity = 0; parity < 2; parity++)
		if (current_generation == NO_GENERATION || current_generation % 2 != parity)
			set_direct_cells_aside(reader, parity);
	vec_for_each(direct, &reader->aside)
		take_cell((u8 *)&direct->id, &direct->cell, &reading);
	reader->aside.count = 0;
	vec_for_each(key, &reader->kept.keys.entries) {
		AUTO_FREE u8 *copy = xmemdup((*key)->bytes, (*key)->size);

		add_cell(&reading, copy, &reader->kept.cells.items[(*key)->index]);
	}
	return 0;
}
