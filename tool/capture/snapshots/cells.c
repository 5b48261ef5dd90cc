/* A snapshot of an aggregate that the header declares. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/guard.h"
#include "capture/snapshots/reader.h"
#include "records/schema/leaves.h"

struct reading {
	const struct snapshot *snapshot;
	const struct declared_source *source;
	struct snapshot_table table;
	u64 under_lost_stacks;

	/* The cell at hand. */
	u8 *key;
	u64 created;
	bool stack_lost;
};

static void add_frames(struct reading *reading, u32 id, bool kernel)
{
	const u32 tier = (id >> BTL_STACK_TIER_SHIFT) - 1;
	struct bpf_map *const *maps = reading->source->maps->stacks;
	const struct stored_stack *stack = NULL;

	if (id == BTL_NO_STACK)
		return;
	if (tier < BTL_STACK_TIERS && maps[tier])
		stack = map_stack(reading->snapshot->stack_cache, maps[tier],
				  id - BTL_STACK_ID(tier, 0));
	snapshot_add_frames(&reading->table, stack, kernel);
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
	index = snapshot_table_stack(&reading->table, &stack, sizeof(stack), stack.pid,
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
	const struct aggregate_head *head = &reading->table.head;
	const struct schema *schema =
		aggregate_schema(reading->snapshot->catalog, head->key_schema);

	reading->key = key;
	reading->created = cell->created;
	reading->stack_lost = false;
	key_normalize(schema, key, head->key_size);
	schema_each_leaf(schema, head->key_size, index_stack, reading);
	if (reading->stack_lost)
		reading->under_lost_stacks += cell->count;
	snapshot_table_add(&reading->table, key, bucket_of(id),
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
	const struct snapshot *snapshot = reading->snapshot;
	AUTO(out_free) struct out keys = {};

	if (map_list_keys(map, &keys, err))
		return -1;
	for (size_t at = 0; at < keys.size; at += bpf_map__key_size(map)) {
		u8 *key = (u8 *)keys.data + at;
		struct btl_cell_id id;
		struct btl_cell cell;

		memcpy(&id, key, sizeof(id));
		if (!snapshot->last && id.generation == snapshot->generation)
			continue;
		if (bpf_map_lookup_and_delete_elem(bpf_map__fd(map), key, &cell))
			return map_read_failed(map, err);
		if (cell.count)
			add_cell(reading, &id, key + sizeof(id), &cell);
	}
	return 0;
}

static void report_losses(const struct snapshot *snapshot, struct declared_source *source)
{
	const struct declared_aggregate *aggregate = source->aggregate;

	for (enum btl_miss miss = 0; miss < BTL_MISSES; miss++) {
		const u64 lost = __atomic_load_n(&source->state->lost[miss], __ATOMIC_RELAXED);
		struct loss loss = loss_of(LOSS_MAP_FULL, LOST_UPDATES,
					   lost - source->reported[miss], aggregate->name);

		if (miss == BTL_MAP_FULL) {
			snapshot_suggest_size(&loss, aggregate->name, aggregate->cells);
		} else {
			loss.cause = LOSS_OUTPUT_FAILED;
			loss.error = miss == BTL_NO_MEMORY ? ENOMEM : EBUSY;
		}
		order_add_loss(snapshot->order, origin_at(snapshot->end), &loss);
		source->reported[miss] = lost;
	}
}

int snapshot_declared(struct snapshot *snapshot, struct declared_source *source, struct error *err)
{
	const struct declared_aggregate *aggregate = source->aggregate;
	struct reading reading = { .snapshot = snapshot, .source = source };

	report_losses(snapshot, source);
	if (aggregate->shape.kind == BTL_STOPWATCH)
		return 0;
	reading.table.name = aggregate->name;
	reading.table.head = (struct aggregate_head){
		.kind = aggregate->shape.kind,
		.start = snapshot->start,
		.low = aggregate->shape.low,
		.high = aggregate->shape.high,
		.step = aggregate->shape.step,
		.key_schema = source->key_schema,
		.value_schema = NO_SCHEMA,
		.key_size = aggregate->key_size,
	};
	if (take_cells(&reading, aggregate->cells, err) ||
	    take_cells(&reading, aggregate->hot, err)) {
		snapshot_table_free(&reading.table);
		return -1;
	}
	snapshot_report_stacks(snapshot, aggregate->name, STACKS_NAME, source->maps->stacks[0],
			       reading.under_lost_stacks);
	return snapshot_finish(snapshot, &reading.table, err);
}
