/* Reading one of the header's aggregates: see include/bpftrace-lite/cells.h. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/guard.h"
#include "capture/snapshots/reader.h"
#include "records/schema/leaves.h"

struct reading {
	const struct script_aggregate *aggregate;
	u32 current_generation;
	struct snapshot_table *table;

	/* The current cell. */
	u8 *key;
	u64 created;
	bool stack_lost;
};

static void add_frames(struct reading *reading, u32 id, bool kernel)
{
	const u32 tier = (id >> BTL_STACK_TIER_SHIFT) - 1;

	if (id != BTL_NO_STACK)
		snapshot_table_add_frames(
			reading->table,
			tier < BTL_STACK_TIERS ? reading->aggregate->stacks[tier] : NULL,
			id % (1U << BTL_STACK_TIER_SHIFT), kernel);
}

/* Replaces a struct btl_stack in the key by the index of its frames. */
static void index_stack(const struct field *field, u32 offset, void *context)
{
	struct reading *reading = context;
	struct btl_stack stack;
	bool is_new;
	u32 index;

	if (field->display != DISPLAY_STACK || field->size != sizeof(stack))
		return;
	memcpy(&stack, reading->key + offset, sizeof(stack));
	index = snapshot_table_stack(reading->table, &stack, sizeof(stack), stack.pid,
				     reading->created, &is_new);
	if (is_new) {
		add_frames(reading, stack.kernel, true);
		add_frames(reading, stack.user, false);
	}
	reading->stack_lost |= stack.kernel == BTL_LOST_STACK || stack.user == BTL_LOST_STACK;
	memset(reading->key + offset, 0, sizeof(stack));
	memcpy(reading->key + offset, &index, sizeof(index));
}

static s64 bucket_of(const struct btl_cell_id *id)
{
	const s64 fine = id->fine & ~BTL_NEGATIVE;

	return (id->fine & BTL_NEGATIVE ? -1 - fine : fine) * 0x10000 + id->linear;
}

static void add_cell(struct reading *reading, const struct btl_cell_id *id, u8 *key,
		     const struct btl_cell *cell)
{
	const struct schema *schema = reading->aggregate->key_schema;
	const u32 size = reading->aggregate->head.key_size;

	reading->key = key;
	reading->created = cell->created;
	reading->stack_lost = false;
	key_normalize(schema, key, size);
	schema_each_leaf(schema, size, index_stack, reading);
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
}

static int take_cells(struct reading *reading, const struct bpf_map *map, struct error *err)
{
	AUTO(out_free) struct out keys = {};

	if (map_list_keys(map, &keys, err))
		return -1;
	for (size_t at = 0; at < keys.size; at += bpf_map__key_size(map)) {
		u8 *key = (u8 *)keys.data + at;
		struct btl_cell_id id;
		struct btl_cell cell;

		memcpy(&id, key, sizeof(id));
		if (id.generation == reading->current_generation)
			continue;
		if (bpf_map_lookup_and_delete_elem(bpf_map__fd(map), key, &cell))
			return map_read_failed(map, err);
		if (cell.count)
			add_cell(reading, &id, key + sizeof(id), &cell);
	}
	return 0;
}

int read_cells(const struct script_aggregate *aggregate, u32 current_generation,
	       struct snapshot_table *table, struct error *err)
{
	struct reading reading = { aggregate, current_generation, .table = table };

	return take_cells(&reading, aggregate->map, err) ?:
							   take_cells(&reading, aggregate->hot, err);
}
