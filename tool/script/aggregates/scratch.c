#include "script/aggregates/scratch.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "script/aggregates/map_uses.h"
#include "script/aggregates/plain.h"

struct judge {
	struct script *script;
	struct loaded_code code; /* opened at first use */
	struct out scratch, unasked, unreadable;
};

static void judge_free(struct judge *judge)
{
	loaded_code_close(&judge->code);
	out_free(&judge->scratch);
	out_free(&judge->unasked);
	out_free(&judge->unreadable);
}

static void add_name(struct out *names, const char *name)
{
	out_printf(names, "%s%s", names->size ? ", " : "", name);
}

static struct map_use use_of(struct judge *judge, struct place place, bool *summed)
{
	if (!judge->code.object)
		loaded_code_open(&judge->code, judge->script->object);
	return map_use_of(&judge->code, place, summed);
}

/* A program can then reach a map without naming it. */
static bool has_nested_maps(const struct bpf_object *object)
{
	const struct bpf_map *map;

	bpf_object__for_each_map(map, object)
		if (bpf_map__type(map) == BPF_MAP_TYPE_ARRAY_OF_MAPS ||
		    bpf_map__type(map) == BPF_MAP_TYPE_HASH_OF_MAPS)
			return true;
	return false;
}

static bool is_result(struct judge *judge, struct script_aggregate *result)
{
	struct place place = { result->map, 0, result->value_size };
	struct map_use use;

	if (result->map)
		result->summed = xcalloc(result->value_size + 1, sizeof(*result->summed));
	else
		place = (struct place){ result->section, result->offset,
					result->elements * result->value_size };
	use = use_of(judge, place, result->summed);
	if (result->map && !use.named && has_nested_maps(judge->script->object)) {
		memset(result->summed, true, result->value_size);
		return true;
	}
	if (result->chosen || result->slots.count)
		return true;
	/* What is in it came from a loader, as libbpf's table of USDT arguments does. */
	if (!use.written && !use.escapes)
		return false;
	if (!map_use_is_scratch(&use))
		return true;
	add_name(&judge->scratch, result->name);
	return false;
}

/* Whether such a map holds a script's data, rather than events, stacks or programs. */
static bool holds_data(const struct bpf_map *map)
{
	switch (bpf_map__type(map)) {
	case BPF_MAP_TYPE_PERF_EVENT_ARRAY:
	case BPF_MAP_TYPE_RINGBUF:
	case BPF_MAP_TYPE_STACK_TRACE:
	case BPF_MAP_TYPE_PROG_ARRAY:
	case BPF_MAP_TYPE_CGROUP_ARRAY:
		return false;
	default:
		return map_is_users(map);
	}
}

/* A script that uses the header prints for itself, so only what it never reads back is named. */
static void note_other_map(struct judge *judge, const struct bpf_map *map)
{
	struct map_use use;

	if (!holds_data(map) || (plain_can_print(map) && !judge->script->uses_header))
		return;
	use = use_of(judge, (struct place){ map, 0, bpf_map__value_size(map) }, NULL);
	if (!judge->script->uses_header && use.named)
		add_name(&judge->unreadable, bpf_map__name(map));
	else if (plain_can_print(map) && use.written && !use.passed_on && !use.escapes &&
		 !map_use_is_scratch(&use))
		add_name(&judge->unasked, bpf_map__name(map));
}

static void report(struct judge *judge)
{
	const char *name = judge->script->name;

	if (judge->scratch.size)
		notice("%s: not printing its scratch space (see --print-map): %s", name,
		       out_text(&judge->scratch));
	if (judge->unasked.size)
		notice("%s: not printing its plain maps (see --print-map): %s", name,
		       out_text(&judge->unasked));
	if (judge->unreadable.size)
		notice("%s: cannot print maps that are neither hashes nor arrays: %s", name,
		       out_text(&judge->unreadable));
}

void scratch_drop(struct script *script, const struct result_options *options)
{
	AUTO(judge_free) struct judge judge = { .script = script };
	const struct bpf_map *map;
	size_t kept = 0;

	vec_for_each(result, &script->aggregates) {
		if (aggregate_is_plain(result) && !is_result(&judge, result))
			aggregate_free(result);
		else
			script->aggregates.items[kept++] = *result;
	}
	script->aggregates.count = kept;
	if (options->printed.count)
		return;
	bpf_object__for_each_map(map, script->object)
		note_other_map(&judge, map);
	report(&judge);
}
