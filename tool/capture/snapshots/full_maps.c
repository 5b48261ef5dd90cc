#include "capture/snapshots/full_maps.h"

#include <bpf/libbpf.h>

#include <bpftrace-lite/abi.h>

#include "base/guard.h"
#include "base/text/notice_once.h"
#include "capture/snapshots/maps.h"
#include "timeline/order/order.h"

/* An LRU hash evicts this many entries at once, and each CPU holds as many in reserve. */
#define LRU_BATCH 128

static bool is_lru(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_LRU_HASH ||
	       bpf_map__type(map) == BPF_MAP_TYPE_LRU_PERCPU_HASH;
}

static bool is_hash(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_HASH ||
	       bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_HASH;
}

/* A map of one entry is a variable. */
static bool is_full(const struct bpf_map *map)
{
	const u32 room = bpf_map__max_entries(map);
	const u32 reserve = is_lru(map) ? LRU_BATCH * MAX(libbpf_num_possible_cpus(), 1) : 0;
	AUTO(out_free) struct out keys = {};
	struct error ignored;

	return room > 1 && !map_list_keys(map, &keys, &ignored) &&
	       keys.size / bpf_map__key_size(map) >= room - MIN(reserve, room / 2);
}

static bool is_printed(const struct script *script, const struct bpf_map *map)
{
	vec_for_each(aggregate, &script->aggregates)
		if (aggregate->map == map)
			return true;
	return false;
}

/* An LRU hash that is not a result is a cache, and meant to be full. */
static bool loses_uncounted(const struct script *script, const struct bpf_map *map)
{
	if (is_lru(map))
		return is_printed(script, map);
	return is_hash(map) &&
	       !bpf_object__find_map_by_name(script->object, BTL_STRING(BTL_FAILURES_MAP));
}

void full_maps_report(const script_list *scripts, u64 time, struct order *order)
{
	struct bpf_map *map;

	vec_for_each(script, scripts) {
		bpf_object__for_each_map(map, (*script)->object) {
			const char *name = bpf_map__name(map);
			const struct loss loss =
				loss_of(LOSS_MAP_FULL, LOST_UPDATES, LOSS_UNKNOWN, name);

			if (!loses_uncounted(*script, map) || !is_full(map))
				continue;
			notice_once("the map %s is full, and may lack keys: enlarge it with "
				    "--map-size %s=%llu",
				    name, name, 4ULL * bpf_map__max_entries(map));
			order_add_loss(order, origin_at(time), &loss);
		}
	}
}
