#include "script/aggregates/direct.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"

/* Values below 2^36, which as nanoseconds are over a minute. That takes 96 KiB for each CPU. */
#define HISTOGRAM_BUCKETS 1024

/* The others use one, but the rest keep the CPUs' cells in different cache lines. */
#define SINGLE_VALUE_BUCKETS 4

/* CPUs for which this leaves no room use the hash maps. */
#define MAX_CELLS ((256U << 20) / sizeof(struct btl_cell))

static u32 buckets_of(const struct script_aggregate *aggregate)
{
	if (!aggregate->takes_direct_cells)
		return 0;
	return aggregate->head.kind == BTL_HIST ? HISTOGRAM_BUCKETS : SINGLE_VALUE_BUCKETS;
}

void direct_cells_place(struct script *script, u32 cpu_slots)
{
	struct bpf_map *map =
		bpf_object__find_map_by_name(script->object, BTL_STRING(BTL_DIRECT_MAP));
	u32 stride = 0, first = 0;

	vec_for_each(aggregate, &script->aggregates)
		stride += 2 * buckets_of(aggregate);
	if (!map || !stride || bpf_map__value_size(map) != sizeof(struct btl_cell) ||
	    bpf_map__set_max_entries(map, stride * MIN(cpu_slots, MAX(MAX_CELLS / stride, 1))))
		return;
	vec_for_each(aggregate, &script->aggregates) {
		AUTO_FREE char *name = xasprintf(BTL_STRING(BTL_DIRECT()) "%s", aggregate->name);

		aggregate->direct = (struct btl_direct){ first, buckets_of(aggregate), stride };
		aggregate->direct_map = map;
		global_set(&script->globals, name, &aggregate->direct, sizeof(aggregate->direct));
		first += 2 * aggregate->direct.buckets;
	}
}
