#include "capture/snapshots/reader.h"

#include <bpf/libbpf.h>
#include <stdio.h>

#include "base/guard.h"

void snapshot_add_frames(struct snapshot_table *table, const struct stored_stack *stack,
			 bool kernel)
{
	const u64 lost = kernel ? LOST_KERNEL_FRAMES : LOST_USER_FRAMES;

	snapshot_table_add_frames(table, stack ? stack->frames : &lost, stack ? stack->depth : 1);
}

void snapshot_suggest_size(struct loss *loss, const char *name, const struct bpf_map *map)
{
	snprintf(loss->remedy, sizeof(loss->remedy), "enlarge it with --map-size %.64s=%llu", name,
		 4ULL * bpf_map__max_entries(map));
}

void snapshot_report_stacks(const struct snapshot *snapshot, const char *aggregate,
			    const char *map_name, const struct bpf_map *map, u64 count)
{
	struct loss loss = loss_of(LOSS_STACK, LOST_STACKS, count, aggregate);

	if (map)
		snapshot_suggest_size(&loss, map_name, map);
	order_add_loss(snapshot->order, origin_at(snapshot->end), &loss);
}

int snapshot_finish(struct snapshot *snapshot, struct snapshot_table *table, struct error *err)
{
	AUTO(out_free) struct out body = {};

	table->head.end = snapshot->end;
	table->head.flags |= snapshot->flags;
	snapshot->flags = 0;
	snapshot_table_encode(table, &body);
	snapshot_table_free(table);
	if (body.size > PRIVATE_BODY_MAX) {
		fail(err, "%s has grown beyond %u MiB", table->name, PRIVATE_BODY_MAX >> 20);
		return error_hint(err, "print it in parts, with --interval");
	}
	order_add_private(snapshot->order, PRIVATE_AGGREGATE, origin_at(snapshot->end), body.data,
			  body.size);
	return 0;
}
