#include "script/aggregates/plain.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fnmatch.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "base/text/units.h"
#include "records/schema/leaves.h"
#include "script/object/globals.h"
#include "script/aggregates/map_sizes.h"
#include "script/aggregates/map_uses.h"
#include "script/script.h"

#define SLOTS_MAX 65536
#define LOG2_SLOTS_MAX 64

/* What people call the maps that only carry data from one probe to the next. */
#define SCRATCH_NAMES "@(*start*|*heap*|*scratch*|*tmp*|*temp|*buf|*buffer|*birth*|*_args|args)"
#define SLOTS_NAMES "@(slots|*_slots|hist|*_hist)"
#define STACK_ID_NAMES "*stack?(_)id*"

struct search {
	const struct script *script;
	const struct btf *btf;
	const struct result_options *options;
	struct bpf_map *stacks;
	plain_result_list *results;
};

static bool matches(const char *pattern, const char *name)
{
	return !fnmatch(pattern, name, FNM_EXTMATCH);
}

static bool names(const char *option, const char *name)
{
	return strcspn(option, "=") == strlen(name) && !strncmp(option, name, strlen(name));
}

static const char *option_for(const string_list *options, const char *name)
{
	vec_for_each(option, options)
		if (names(*option, name))
			return *option;
	return NULL;
}

static int parse_step(const char *option, u64 *step, struct error *err)
{
	const char *equals = strchr(option, '=');

	*step = 1;
	if (equals && parse_unsigned(equals + 1, 1, UINT32_MAX, step, err))
		return error_prefix(err, "--linear-slots %s", option);
	return 0;
}

static bool is_per_cpu_scratch(const struct bpf_map *map, const struct plain_result *result)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY && bpf_map__max_entries(map) == 1 &&
	       !result->slots.count && !field_is_word(result->value_schema->fields.items);
}

static bool can_print(const struct bpf_map *map)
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

static bool can_change(const struct global *global)
{
	return strncmp(global->name, "btl_", 4) != 0 && !strchr(global->name, '.') &&
	       global->size && !(bpf_map__map_flags(global->section) & BPF_F_RDONLY_PROG);
}

/* For a map that gives only sizes, and for an array's index: a number if it can be one, else hex.
 */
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
static void extract_slots(struct plain_result *result)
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
	result->slots = (struct slots){ field->offset, field->count, field[1].size, 0 };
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

static void free_result(struct plain_result *result)
{
	schema_free(result->key_schema);
	schema_free(result->value_schema);
	free(result->initial);
}

static bool is_wanted(const struct search *search, const char *name)
{
	if (option_for(&search->options->printed, name))
		return true;
	return !search->options->printed.count && !search->script->uses_header &&
	       !matches(SCRATCH_NAMES, name);
}

static int add_result(const struct search *search, struct plain_result result, struct error *err)
{
	const char *linear = option_for(&search->options->linear, result.name);

	result.chosen = search->options->printed.count;
	extract_slots(&result);
	if (!result.chosen && ((!result.slots.count && !result.value_schema->fields.count) ||
			       is_per_cpu_scratch(result.map, &result))) {
		free_result(&result);
		return 0;
	}
	if (search->stacks &&
	    mark_stack_ids(result.key_schema) + mark_stack_ids(result.value_schema))
		result.stacks = search->stacks;
	if (result.slots.count > LOG2_SLOTS_MAX)
		result.slots.step = 1;
	vec_push(search->results, result);
	if (linear && !result.slots.count)
		return fail_usage(err, "--linear-slots %s: %s holds no array named slots", linear,
				  result.name);
	return linear ? parse_step(linear, &vec_last(search->results)->slots.step, err) : 0;
}

static int add_map(const struct search *search, struct bpf_map *map, struct error *err)
{
	struct plain_result result = {
		.name = bpf_map__name(map),
		.map = map,
		.key_size = bpf_map__key_size(map),
		.value_size = bpf_map__value_size(map),
	};

	result.key_schema =
		schema_of(search, result.name, bpf_map__btf_key_type_id(map), result.key_size);
	result.value_schema =
		schema_of(search, result.name, bpf_map__btf_value_type_id(map), result.value_size);
	return add_result(search, result, err);
}

/* An array is taken as a map from its indexes, unless it is a string or a histogram. */
static int add_global(const struct search *search, const struct global *global, struct error *err)
{
	struct plain_result result = {
		.name = global->name,
		.map = global->section,
		.is_global = true,
		.offset = global->offset,
		.count = 1,
		.initial = xmemdup(global->value, global->size),
		.value_schema = schema_of(search, global->name, global->type, global->size),
		.value_size = global->size,
	};
	const struct btf_type *type =
		btf__type_by_id(search->btf, btf__resolve_type(search->btf, global->type));
	const struct field *root = result.value_schema->fields.items;

	if (root && root->kind == FIELD_ARRAY && root->count && type && btf_is_array(type) &&
	    !is_slots(root, global->name)) {
		result.count = root->count;
		result.key_size = sizeof(u32);
		result.key_schema = untyped(global->name, result.key_size);
		result.value_size = global->size / result.count;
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

int plain_results_find(const struct script *script, const struct result_options *options,
		       plain_result_list *results, struct error *err)
{
	const struct search search = { script, bpf_object__btf(script->object), options,
				       only_stack_map(script->object), results };
	global_list globals = {};
	struct bpf_map *map;
	int result = 0;

	bpf_object__for_each_map(map, script->object)
		if (can_print(map) && is_wanted(&search, bpf_map__name(map)) &&
		    add_map(&search, map, err))
			return -1;
	globals_list(script->object, &globals);
	vec_for_each(global, &globals)
		if (!result && can_change(global) && is_wanted(&search, global->name))
			result = add_global(&search, global, err);
	vec_free(&globals);
	return result;
}

void plain_results_drop_scratch(const struct script *script, plain_result_list *results)
{
	size_t kept = 0;

	vec_for_each(result, results) {
		if (result->chosen || result->is_global || result->slots.count ||
		    !programs_delete_from(script->object, result->map))
			results->items[kept++] = *result;
		else
			free_result(result);
	}
	results->count = kept;
}

static bool offers_result(const struct script *script, struct suggestions *suggestions)
{
	global_list globals = {};
	struct bpf_map *map;
	bool found = false;

	bpf_object__for_each_map(map, script->object)
		if (can_print(map))
			found |= suggest_match(suggestions, bpf_map__name(map));
	globals_list(script->object, &globals);
	vec_for_each(global, &globals)
		if (can_change(global))
			found |= suggest_match(suggestions, global->name);
	vec_free(&globals);
	return found;
}

static int check_names(struct script *const *scripts, size_t count, const char *flag,
		       const string_list *options, struct error *err)
{
	vec_for_each(option, options) {
		AUTO_FREE char *name = xstrndup(*option, strcspn(*option, "="));
		struct suggestions suggestions = { .typed = name };
		bool found = false;

		for (size_t i = 0; i < count; i++)
			found |= offers_result(scripts[i], &suggestions);
		if (!found) {
			fail_usage(err, "%s %s: there is no hash, array or variable named %s", flag,
				   *option, name);
			return suggest_hint(&suggestions, err);
		}
	}
	return 0;
}

int plain_results_check_options(struct script *const *scripts, size_t count,
				const struct result_options *options, struct error *err)
{
	if (check_names(scripts, count, "--print-map", &options->printed, err))
		return -1;
	return check_names(scripts, count, "--linear-slots", &options->linear, err);
}

void plain_results_free(plain_result_list *results)
{
	vec_for_each(result, results)
		free_result(result);
	vec_free(results);
}
