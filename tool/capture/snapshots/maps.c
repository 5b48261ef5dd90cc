#include "capture/snapshots/maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "records/stream/aggregate.h"

int map_read_failed(const struct bpf_map *map, struct error *err)
{
	return fail_errno(err, "cannot read the map %s", bpf_map__name(map));
}

int map_list_some_keys(const struct bpf_map *map, u64 most, struct out *keys, struct error *err)
{
	const u32 size = bpf_map__key_size(map);

	for (u64 i = 0; i < most; i++) {
		char *next = out_reserve(keys, size);

		if (bpf_map_get_next_key(bpf_map__fd(map), i ? next - size : NULL, next))
			return errno == ENOENT ? 0 : map_read_failed(map, err);
		keys->size += size;
	}
	return 0;
}

int map_list_keys(const struct bpf_map *map, struct out *keys, struct error *err)
{
	/* The kernel restarts the walk if the current key is deleted, so it needs a bound. */
	return map_list_some_keys(map, 4ULL * bpf_map__max_entries(map), keys, err);
}

u32 map_value_copies(const struct bpf_map *map)
{
	const enum bpf_map_type type = bpf_map__type(map);
	const bool per_cpu = type == BPF_MAP_TYPE_PERCPU_ARRAY ||
			     type == BPF_MAP_TYPE_PERCPU_HASH ||
			     type == BPF_MAP_TYPE_LRU_PERCPU_HASH;

	return per_cpu ? MAX(libbpf_num_possible_cpus(), 1) : 1;
}

static size_t mapped_size(const struct bpf_map *map)
{
	return ROUND_UP((size_t)bpf_map__value_size(map), 8) * bpf_map__max_entries(map);
}

void *map_mmap(const struct bpf_map *map, struct error *err)
{
	void *values = mmap(NULL, mapped_size(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map), 0);

	if (values != MAP_FAILED)
		return values;
	map_read_failed(map, err);
	return NULL;
}

void map_munmap(const struct bpf_map *map, void *values)
{
	if (values)
		munmap(values, mapped_size(map));
}

const struct stored_stack *map_stack(struct table *cache, const struct bpf_map *map, u32 index)
{
	const u64 id = (u64)bpf_map__fd(map) << 32 | index;
	const u32 room = MIN(bpf_map__value_size(map) / sizeof(u64), AGGREGATE_SIDE_MAX);
	struct stored_stack *stack = table_get(cache, id);
	AUTO_FREE u64 *frames = NULL;
	u32 depth = 0;

	if (stack)
		return stack;
	frames = xmalloc(bpf_map__value_size(map));
	if (bpf_map_lookup_elem(bpf_map__fd(map), &index, frames))
		return NULL;
	while (depth < room && frames[depth])
		depth++;
	stack = xmalloc(sizeof(*stack) + depth * sizeof(u64));
	stack->depth = depth;
	memcpy(stack->frames, frames, depth * sizeof(u64));
	table_put(cache, id, stack);
	return stack;
}
