#include "script/aggregates/plain.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "base/text/units.h"
#include "records/schema/leaves.h"
#include "script/aggregates/map_uses.h"

#define SLOTS_MAX 65536
#define LOG2_SLOTS_MAX 64

#define SLOTS_NAMES "@(slots|*_slots|hist|*_hist)"
#define STACK_ID_NAMES "*stack?(_)id*"

struct search {
	struct script *script;
	const struct btf *btf;
	const struct result_options *options;
	struct bpf_map *stacks;
};

static bool matches(const char *pattern, const char *name)
{
	return !fnmatch(pattern, name, FNM_EXTMATCH);
}

/* The option NAME or NAME=VALUE, or NULL. */
static const char *option_for(const string_list *options, const char *name)
{
	vec_for_each(option, options)
		if (strcspn(*option, "=") == strlen(name) && starts_with(*option, name))
			return *option;
	return NULL;
}

bool plain_can_print(const struct bpf_map *map)
{
	switch (bpf_map__type(map)) {
	case BPF_MAP_TYPE_HASH:
	case BPF_MAP_TYPE_PERCPU_HASH:
	case BPF_MAP_TYPE_LRU_HASH:
	case BPF_MAP_TYPE_LRU_PERCPU_HASH:
	case BPF_MAP_TYPE_ARRAY:
	case BPF_MAP_TYPE_PERCPU_ARRAY:
		return map_is_users(map);
	default:
		return false;
	}
}

/* For a map without BTF, and for an array's index: an integer if the size fits one, else hex. */
static struct schema *untyped(const char *name, u32 size)
{
	struct schema *schema = schema_unknown(name);
	struct field root = { .kind = FIELD_INTEGER, .size = size, .extent = 1 };

	if (field_is_word(&root)) {
		root.name = xstrdup("");
		vec_push(&schema->fields, root);
		schema_finish(schema, &(struct error){}); /* a plain integer cannot fail */
	}
	return schema;
}

static struct schema *schema_of(const struct search *search, const char *name, u32 type, u32 size)
{
	struct error ignored;

	return (type ? schema_from_btf(name, search->btf, type, &ignored) : NULL) ?:
		       untyped(name, size);
}

static bool is_slots(const struct field *field, const char *name)
{
	return field->kind == FIELD_ARRAY && field->extent == 2 && field_is_word(field + 1) &&
	       field->count > 1 && field->count <= SLOTS_MAX && matches(SLOTS_NAMES, name);
}

/* Moves the histogram, if there is one, from the value's schema to result->slots. */
static void extract_slots(struct script_aggregate *result)
{
	struct schema *schema = result->value_schema;
	struct field *root = schema->fields.items, *field = root;

	if (!root)
		return;
	if (root->kind == FIELD_STRUCT)
		for (field++; field < root + root->extent && !is_slots(field, field->name);)
			field += field->extent;
	if (field == root + root->extent ||
	    !is_slots(field, *field->name ? field->name : result->name))
		return;
	result->slots = (struct slots){ field->offset, field->count, field[1].size };
	if (root->extent <= 3) {
		schema_free(TAKE(result->value_schema));
		return;
	}
	free(field[0].name);
	free(field[1].name);
	memmove(field, field + 2, (root + root->extent - field - 2) * sizeof(*field));
	root->extent -= 2;
	schema->fields.count -= 2;
}

static bool mark_stack_ids(struct schema *schema)
{
	bool found = false;

	if (!schema)
		return false;
	vec_for_each(field, &schema->fields) {
		if (field_is_word(field) && field->size >= sizeof(u32) &&
		    matches(STACK_ID_NAMES, field->name)) {
			field->display = DISPLAY_STACK;
			found = true;
		}
	}
	return found;
}

static bool is_wanted(const struct search *search, const char *name)
{
	if (option_for(&search->options->printed, name))
		return true;
	return !search->options->printed.count && !search->script->uses_header;
}

/* `step` is 0 for powers of two. The last slot counts everything too large for the others. */
static void describe_histogram(struct script_aggregate *result, u64 step)
{
	const u32 last = result->slots.count - 1;

	if (!step && result->slots.count > LOG2_SLOTS_MAX)
		step = 1;
	result->head.kind = step ? AGGREGATE_LINEAR_HIST : AGGREGATE_HIST;
	result->head.flags = AGGREGATE_BUCKETS_ONLY;
	result->head.step = step;
	result->head.high = step ? last * step : (1ULL << last) & INT64_MAX;
}

static int describe_records(struct script_aggregate *result, const char *linear, struct error *err)
{
	const char *equals = linear ? strchr(linear, '=') : NULL;
	u64 step = linear != NULL;

	if (linear && !result->slots.count)
		return fail_usage(err, "--linear-slots %s: %s holds no array named slots", linear,
				  result->name);
	if (equals && parse_unsigned(equals + 1, 1, UINT32_MAX, &step, err))
		return error_prefix(err, "--linear-slots %s", linear);
	result->head.value_size = result->value_schema ? result->value_size : 0;
	result->shown_empty = result->chosen || (result->slots.count && result->map);
	if (result->slots.count) {
		describe_histogram(result, step);
	} else {
		result->head.kind = AGGREGATE_MAP;
		result->head.flags = AGGREGATE_CUMULATIVE;
	}
	return 0;
}

static int add_result(const struct search *search, struct script_aggregate result,
		      struct error *err)
{
	result.chosen = search->options->printed.count;
	extract_slots(&result);
	if (search->stacks &&
	    mark_stack_ids(result.key_schema) + mark_stack_ids(result.value_schema))
		result.stacks[0] = search->stacks;
	vec_push(&search->script->aggregates, result);
	return describe_records(vec_last(&search->script->aggregates),
				option_for(&search->options->linear, result.name), err);
}

static int add_map(const struct search *search, struct bpf_map *map, struct error *err)
{
	struct script_aggregate result = {
		.name = bpf_map__name(map),
		.storage = STORED_IN_MAP,
		.map = map,
		.head.key_size = bpf_map__key_size(map),
		.value_size = bpf_map__value_size(map),
	};

	result.key_schema =
		schema_of(search, result.name, bpf_map__btf_key_type_id(map), result.head.key_size);
	result.value_schema =
		schema_of(search, result.name, bpf_map__btf_value_type_id(map), result.value_size);
	return add_result(search, result, err);
}

/* An array is shown like a map keyed by index, unless it is a string or a histogram. */
static int add_global(const struct search *search, const struct global *global, struct error *err)
{
	struct script_aggregate result = {
		.name = global->name,
		.storage = STORED_IN_GLOBAL,
		.section = global->section,
		.offset = global->offset,
		.elements = 1,
		.initial = xmemdup(global->value, global->size),
		.value_schema = schema_of(search, global->name, global->type, global->size),
		.value_size = global->size,
	};
	const struct btf_type *type =
		btf__type_by_id(search->btf, btf__resolve_type(search->btf, global->type));
	const struct field *root = result.value_schema->fields.items;

	if (root && root->kind == FIELD_ARRAY && root->count && type && btf_is_array(type) &&
	    !is_slots(root, global->name)) {
		result.elements = root->count;
		result.head.key_size = sizeof(u32);
		result.key_schema = untyped(global->name, result.head.key_size);
		result.value_size = global->size / result.elements;
		schema_free(result.value_schema);
		result.value_schema =
			schema_of(search, global->name, btf_array(type)->type, result.value_size);
	}
	return add_result(search, result, err);
}

struct bpf_map *only_stack_map(const struct bpf_object *object)
{
	struct bpf_map *map, *found = NULL;

	bpf_object__for_each_map(map, object) {
		if (!map_is_users(map) || bpf_map__type(map) != BPF_MAP_TYPE_STACK_TRACE)
			continue;
		if (found)
			return NULL;
		found = map;
	}
	return found;
}

int plain_aggregates_find(struct script *script, const struct result_options *options,
			  struct error *err)
{
	const struct search search = { script, bpf_object__btf(script->object), options,
				       only_stack_map(script->object) };
	struct bpf_map *map;

	bpf_object__for_each_map(map, script->object)
		if (plain_can_print(map) && is_wanted(&search, bpf_map__name(map)) &&
		    add_map(&search, map, err))
			return -1;
	vec_for_each(global, &script->globals)
		if (global_can_change(global) && is_wanted(&search, global->name) &&
		    add_global(&search, global, err))
			return -1;
	return 0;
}

static bool offers_result(const struct script *script, struct suggestions *suggestions)
{
	struct bpf_map *map;
	bool found = false;

	bpf_object__for_each_map(map, script->object)
		if (plain_can_print(map))
			found |= suggest_match(suggestions, bpf_map__name(map));
	vec_for_each(global, &script->globals)
		if (global_can_change(global))
			found |= suggest_match(suggestions, global->name);
	return found;
}

static int check_names(const script_list *scripts, const char *flag, const string_list *options,
		       struct error *err)
{
	vec_for_each(option, options) {
		AUTO_FREE char *name = xstrndup(*option, strcspn(*option, "="));
		struct suggestions suggestions = { .typed = name };
		bool found = false;

		vec_for_each(script, scripts)
			found |= offers_result(*script, &suggestions);
		if (!found) {
			fail_usage(err, "%s %s: there is no hash, array or variable named %s", flag,
				   *option, name);
			return suggest_hint(&suggestions, err);
		}
	}
	return 0;
}

static bool is_printed(const script_list *scripts, const char *option)
{
	const string_list one = { .items = &option, .count = 1 };

	vec_for_each(script, scripts)
		vec_for_each(result, &(*script)->aggregates)
			if (aggregate_is_plain(result) && option_for(&one, result->name))
				return true;
	return false;
}

int plain_aggregates_check(const script_list *scripts, const struct result_options *options,
			   struct error *err)
{
	if (check_names(scripts, "--print-map", &options->printed, err) ||
	    check_names(scripts, "--linear-slots", &options->linear, err))
		return -1;
	vec_for_each(option, &options->linear) {
		if (is_printed(scripts, *option))
			continue;
		fail_usage(err, "--linear-slots %s would have no effect: it is not printed",
			   *option);
		return error_hint(err, "add --print-map %.*s", (int)strcspn(*option, "="), *option);
	}
	return 0;
}
