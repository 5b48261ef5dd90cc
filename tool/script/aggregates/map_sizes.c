#include "script/aggregates/map_sizes.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "records/stream/aggregate.h"

#define DEFAULT_ENTRIES 10240
#define MAX_ENTRIES (1U << 26)

int map_size_parse(const char *option, char **name, u32 *entries, struct error *err)
{
	const char *equals = strchr(option, '=');
	u64 number;

	if (parse_unsigned(equals ? equals + 1 : option, 1, MAX_ENTRIES, &number, err))
		return -1;
	*name = equals ? xstrndup(option, equals - option) : NULL;
	*entries = number;
	return 0;
}

/* The last size given for `wanted`, or with NULL for all; 0 for none. */
static u32 size_given(const string_list *options, const char *wanted)
{
	struct error ignored;
	u32 result = 0;

	vec_for_each(option, options) {
		AUTO_FREE char *name = NULL;
		u32 entries;

		if (!map_size_parse(*option, &name, &entries, &ignored) &&
		    (name && wanted ? !strcmp(name, wanted) : name == wanted))
			result = entries;
	}
	return result;
}

u32 map_size_chosen(const string_list *options, const char *name, u32 fallback)
{
	return size_given(options, name) ?: size_given(options, NULL) ?: fallback;
}

u32 stack_map_value_size(void)
{
	const s64 depth =
		read_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);

	return MIN(MAX(depth, 1), AGGREGATE_DEPTH_MAX / 2) * sizeof(u64);
}

bool map_is_users(const struct bpf_map *map)
{
	return !bpf_map__is_internal(map) && strncmp(bpf_map__name(map), "btl_", 4) != 0;
}

/* 0 for the types that libbpf or the tool sizes by other means, or that take no size. */
static u32 default_size(const struct bpf_map *map, u32 cpu_slots)
{
	switch (bpf_map__type(map)) {
	case BPF_MAP_TYPE_STACK_TRACE:
		return DEFAULT_STACKS;
	case BPF_MAP_TYPE_HASH:
	case BPF_MAP_TYPE_PERCPU_HASH:
	case BPF_MAP_TYPE_LRU_HASH:
	case BPF_MAP_TYPE_LRU_PERCPU_HASH:
	case BPF_MAP_TYPE_LPM_TRIE:
	case BPF_MAP_TYPE_QUEUE:
	case BPF_MAP_TYPE_STACK:
		return DEFAULT_ENTRIES;
	case BPF_MAP_TYPE_ARRAY:
	case BPF_MAP_TYPE_PERCPU_ARRAY:
		return MAX(cpu_slots, 1024);
	default:
		return 0;
	}
}

void map_sizes_apply(struct bpf_object *object, const string_list *options, u32 cpu_slots)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		const u32 fallback = default_size(map, cpu_slots);
		const u32 declared = bpf_map__max_entries(map);
		const char *name = bpf_map__name(map);

		if (!map_is_users(map) || !fallback)
			continue;
		bpf_map__set_max_entries(map, declared ? size_given(options, name) ?: declared :
							 map_size_chosen(options, name, fallback));
		if (bpf_map__type(map) == BPF_MAP_TYPE_STACK_TRACE && !bpf_map__value_size(map))
			bpf_map__set_value_size(map, stack_map_value_size());
	}
}
