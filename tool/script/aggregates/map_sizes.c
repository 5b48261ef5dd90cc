#include "script/aggregates/map_sizes.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>

#include "base/alloc.h"
#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "base/text/units.h"
#include "script/aggregates/direct.h"
#include "script/aggregates/map_uses.h"
#include "script/aggregates/stack_maps.h"

#define DEFAULT_ENTRIES 10240
#define DEFAULT_STACKS 16384
#define MAX_ENTRIES (1U << 26)

/* Cells are allocated as they come into use: until then an entry costs 16 bytes. */
#define KEYLESS_HIST_CELLS 32768   /* every possible bucket, for two intervals */
#define KEYED_HIST_CELLS (1 << 21) /* 10,000 keys, each with values spread 90-fold */
#define KEYED_CELLS 262144
#define STACK_PARTS 524288
#define KEYLESS_CELLS 16

/* These are preallocated. */
#define HOT_CELLS_PER_CPU 512
#define SPARE_HOT_CELLS_PER_CPU 64 /* beside direct cells */
#define HOT_CELLS_MAX 131072
#define STOPWATCHES 32768

/* Parses [NAME=]ENTRIES. The caller frees *name, which is NULL if there is none. */
static int map_size_parse(const char *option, char **name, u32 *entries, struct error *err)
{
	const char *equals = strchr(option, '=');
	u64 number;

	if (parse_unsigned(equals ? equals + 1 : option, 1, MAX_ENTRIES, &number, err))
		return -1;
	*name = equals ? xstrndup(option, equals - option) : NULL;
	*entries = number;
	return 0;
}

/* The last size given for the map `wanted`, or if that is NULL, without a name. Else 0. */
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

static u32 map_size_chosen(const string_list *options, const char *name, u32 fallback)
{
	return size_given(options, name) ?: size_given(options, NULL) ?: fallback;
}

/* As many frames as the kernel allows. */
static u32 stack_depth(void)
{
	const s64 depth =
		read_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);

	return MIN(MAX(depth, 1), AGGREGATE_SIDE_MAX);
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

static void size_plain_maps(struct bpf_object *object, const string_list *options, u32 cpu_slots)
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
			bpf_map__set_value_size(map, stack_depth() * sizeof(u64));
	}
}

static void size_declared(struct script_aggregate *aggregate, const string_list *options, u32 cpus)
{
	const bool is_histogram = aggregate_is_histogram(aggregate->head.kind);
	const u32 stacks = map_size_chosen(options, STACKS_NAME, DEFAULT_STACKS);
	u32 cells = is_histogram ? KEYED_HIST_CELLS : KEYED_CELLS;

	if (aggregate->storage == STORED_IN_STOPWATCH)
		cells = STOPWATCHES;
	else if (!aggregate->head.key_size)
		cells = is_histogram ? KEYLESS_HIST_CELLS : KEYLESS_CELLS;
	bpf_map__set_max_entries(aggregate->map, map_size_chosen(options, aggregate->name, cells));
	/* A size that the user has given is for all cells. */
	aggregate->takes_direct_cells = aggregate->hot && !aggregate->head.key_size &&
					aggregate->head.kind != BTL_LINEAR_HIST &&
					!map_size_chosen(options, aggregate->name, 0);
	if (aggregate->takes_direct_cells)
		cells = MIN(cells, SPARE_HOT_CELLS_PER_CPU);
	if (aggregate->hot)
		bpf_map__set_max_entries(aggregate->hot,
					 MIN(MIN(cells, HOT_CELLS_PER_CPU) * cpus, HOT_CELLS_MAX));
	if (!aggregate->stacks[1])
		return;
	for (u32 tier = 0; tier < BTL_STACK_TIERS && aggregate->stacks[tier]; tier++) {
		bpf_map__set_max_entries(aggregate->stacks[tier], MAX(stacks >> tier, 1));
		bpf_map__set_value_size(aggregate->stacks[tier], stack_depth() * sizeof(u64));
	}
}

void map_sizes_apply(struct script *script, const string_list *options, u32 cpu_slots)
{
	struct bpf_map *writers =
		bpf_object__find_map_by_name(script->object, BTL_STRING(BTL_WRITERS_MAP));

	if (writers)
		bpf_map__set_max_entries(writers, cpu_slots);
	vec_for_each(aggregate, &script->aggregates)
		if (!aggregate_is_plain(aggregate))
			size_declared(aggregate, options, cpu_slots);
	direct_cells_place(script, cpu_slots);
	if (stack_maps_of(script).table)
		stack_maps_size(script, map_size_chosen(options, STACKS_NAME, STACK_PARTS),
				stack_depth(), cpu_slots);
	size_plain_maps(script->object, options, cpu_slots);
}

/* Whether the script has something of this name that --map-size can size. */
static bool offers_size(const struct script *script, struct suggestions *names)
{
	struct bpf_map *map;
	bool found = false;

	vec_for_each(aggregate, &script->aggregates)
		if (!aggregate_is_plain(aggregate))
			found |= suggest_match(names, aggregate->name);
	if (bpf_object__find_map_by_name(script->object, BTL_STRING(BTL_STACK_TABLE_MAP)) ||
	    bpf_object__find_map_by_name(script->object, BTL_STRING(BTL_STACKS_MAP(0))))
		found |= suggest_match(names, STACKS_NAME);
	bpf_object__for_each_map(map, script->object)
		if (map_is_users(map) && default_size(map, 0))
			found |= suggest_match(names, bpf_map__name(map));
	return found;
}

/* Whether a size without a name applies to anything in the script. */
static bool leaves_a_size_open(const struct script *script)
{
	struct bpf_map *map;

	vec_for_each(aggregate, &script->aggregates)
		if (!aggregate_is_plain(aggregate))
			return true;
	bpf_object__for_each_map(map, script->object)
		if (map_is_users(map) && default_size(map, 0) && !bpf_map__max_entries(map))
			return true;
	return false;
}

int map_sizes_check(const script_list *scripts, const string_list *options, struct error *err)
{
	vec_for_each(option, options) {
		AUTO_FREE char *name = NULL;
		struct suggestions names = {};
		bool found = false;
		u32 entries;

		if (map_size_parse(*option, &name, &entries, err))
			return error_prefix(err, "--map-size %s", *option);
		names.typed = name;
		vec_for_each(script, scripts)
			found |= name ? offers_size(*script, &names) : leaves_a_size_open(*script);
		if (!name && !found) {
			fail_usage(err, "--map-size %s would have no effect: no map lacks a size",
				   *option);
			return error_hint(err, "name the map to resize: --map-size NAME=%s",
					  *option);
		}
		if (!found) {
			fail_usage(err,
				   "--map-size %s: there is no aggregate or map named %s to size",
				   *option, name);
			return suggest_hint(&names, err);
		}
	}
	return 0;
}
