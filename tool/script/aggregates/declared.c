#include "script/aggregates/declared.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"
#include "records/schema/leaves.h"
#include "script/object/globals.h"
#include "script/aggregates/map_sizes.h"

#define GLOBAL_PREFIX "btl_aggregate_"

/* Cells are allocated as they come into use: until then an entry costs 16 bytes. */
#define PLAIN_HIST_CELLS 32768 /* every bucket there is, for two intervals */
#define KEYED_HIST_CELLS 262144
#define KEYED_CELLS 65536
#define PLAIN_CELLS 16

/* These are allocated at once. */
#define HOT_CELLS_PER_CPU 512
#define HOT_CELLS_MAX 131072
#define STOPWATCHES 32768

static struct bpf_map *find_map(const struct script *script, const char *prefix, const char *name)
{
	AUTO_FREE char *whole = xasprintf("%s%s", prefix, name);

	return bpf_object__find_map_by_name(script->object, whole);
}

static const char *declared_name(const struct global *global)
{
	const size_t length = strlen(GLOBAL_PREFIX);

	return strncmp(global->name, GLOBAL_PREFIX, length) ? NULL : global->name + length;
}

/* A schema keeps no type names, so a struct btl_stack is known by its last member. */
static bool mark_stacks(struct schema *schema)
{
	bool found = false;

	vec_for_each(field, &schema->fields) {
		if (field->kind == FIELD_STRUCT && field->size == sizeof(struct btl_stack) &&
		    !strcmp(field[field->extent - 1].name, "btl_address_space")) {
			field->display = DISPLAY_STACK;
			found = true;
		}
	}
	return found;
}

static void clear_bits_of(const struct field *field, u32 offset, void *context)
{
	const u32 first = offset * 8 + field->bit_offset;
	const u32 end = MIN(first + (field->bit_size ?: field->size * 8), BTL_MAX_KEY * 8);
	u8 *padding = context;

	for (u32 bit = first; bit < end; bit++)
		padding[bit / 8] &= ~(1U << bit % 8);
}

static int fail_damaged(const struct script *script, const char *name, struct error *err)
{
	fail(err, "%s: the aggregate %s is not as the header declares one", script->name, name);
	return error_hint(err, "build the script again");
}

static int read_key(const struct script *script, struct declared_aggregate *aggregate,
		    struct btl_aggregate *state, struct error *err)
{
	const struct btf *btf = bpf_object__btf(script->object);
	const struct btf_type *whole =
		btf__type_by_id(btf, bpf_map__btf_key_type_id(aggregate->cells));
	u32 type;
	s64 size;

	if (!whole || !btf_is_struct(whole) || btf_vlen(whole) != 2)
		return fail_damaged(script, aggregate->name, err);
	type = btf_members(whole)[1].type;
	size = btf__resolve_size(btf, type);
	aggregate->key_offset = btf_member_bit_offset(whole, 1) / 8;
	aggregate->key_size = size;
	if (size < 0 || size > BTL_MAX_KEY || aggregate->key_offset != sizeof(struct btl_cell_id) ||
	    aggregate->key_offset + size > bpf_map__key_size(aggregate->cells))
		return fail_damaged(script, aggregate->name, err);
	if (!size)
		return 0;
	aggregate->key_schema = schema_from_btf(aggregate->name, btf, type, err);
	if (!aggregate->key_schema)
		return error_prefix(err, "%s: the key of %s", script->name, aggregate->name);
	aggregate->has_stack = mark_stacks(aggregate->key_schema);
	memset(state->padding, 0xff, sizeof(state->padding));
	schema_each_leaf(aggregate->key_schema, size, clear_bits_of, state->padding);
	return 0;
}

static bool holds_cells(const struct bpf_map *map, const struct declared_aggregate *aggregate)
{
	return map && bpf_map__value_size(map) == sizeof(struct btl_cell) &&
	       bpf_map__key_size(map) == bpf_map__key_size(aggregate->cells);
}

static int add_declared(struct script *script, const struct global *global, struct error *err)
{
	struct aggregate_maps *maps = script->aggregates;
	const char *name = declared_name(global);
	struct btl_aggregate *state = global->value;
	struct declared_aggregate *aggregate;

	if (global->size != sizeof(*state) || global->section != maps->data)
		return fail_damaged(script, name, err);
	vec_push(&maps->declared, (struct declared_aggregate){
					  .name = name,
					  .shape = state->shape,
					  .offset = global->offset,
					  .cells = find_map(script, "btl_cells_", name),
					  .hot = find_map(script, "btl_hot_", name),
				  });
	aggregate = vec_last(&maps->declared);
	if (!aggregate->cells)
		return fail_damaged(script, name, err);
	if (aggregate->shape.kind != BTL_STOPWATCH &&
	    (aggregate->shape.kind > BTL_STATS || !maps->writers ||
	     !holds_cells(aggregate->cells, aggregate) || !holds_cells(aggregate->hot, aggregate)))
		return fail_damaged(script, name, err);
	return read_key(script, aggregate, state, err);
}

static int by_offset(const void *left, const void *right)
{
	const struct declared_aggregate *a = left, *b = right;

	return COMPARE(a->offset, b->offset);
}

static int find_declared(struct script *script, struct error *err)
{
	global_list globals = {};
	int result = 0;

	globals_list(script->object, &globals);
	vec_for_each(global, &globals)
		if (!result && declared_name(global))
			result = add_declared(script, global, err);
	vec_free(&globals);
	vec_sort(&script->aggregates->declared, by_offset);
	return result;
}

static void size_declared(const struct declared_aggregate *aggregate,
			  const struct script_options *options, u32 cpus)
{
	const bool is_histogram =
		aggregate->shape.kind == BTL_HIST || aggregate->shape.kind == BTL_LINEAR_HIST;
	u32 cells = is_histogram ? KEYED_HIST_CELLS : KEYED_CELLS;

	if (aggregate->shape.kind == BTL_STOPWATCH)
		cells = STOPWATCHES;
	else if (!aggregate->key_size)
		cells = is_histogram ? PLAIN_HIST_CELLS : PLAIN_CELLS;
	bpf_map__set_max_entries(aggregate->cells,
				 map_size_chosen(&options->map_sizes, aggregate->name, cells));
	if (aggregate->hot)
		bpf_map__set_max_entries(aggregate->hot,
					 MIN(MIN(cells, HOT_CELLS_PER_CPU) * cpus, HOT_CELLS_MAX));
}

static void size_stacks(struct script *script, const struct script_options *options, bool used)
{
	const u32 size = map_size_chosen(&options->map_sizes, STACKS_NAME, DEFAULT_STACKS);

	for (u32 tier = 0; tier < BTL_STACK_TIERS; tier++) {
		struct bpf_map *map = find_map(script, "btl_stacks_", (char[]){ '0' + tier, 0 });

		script->aggregates->stacks[tier] = map;
		if (map && used) {
			bpf_map__set_max_entries(map, MAX(size >> tier, 1));
			bpf_map__set_value_size(map, stack_map_value_size());
		}
	}
}

int aggregate_maps_open(struct script *script, const struct script_options *options,
			struct error *err)
{
	script->aggregates = NEW(struct aggregate_maps);
	return plain_results_find(script, &options->results, &script->aggregates->plain, err);
}

int aggregate_maps_prepare(struct script *script, const struct script_options *options,
			   const struct script_host *host, struct error *err)
{
	struct aggregate_maps *maps = script->aggregates;
	bool has_stack = false;

	maps->data = bpf_object__find_map_by_name(script->object, ".data");
	maps->writers = bpf_object__find_map_by_name(script->object, "btl_writers");
	maps->beyond_target = host->has_target && !script->uses_header;
	if (find_declared(script, err))
		return -1;
	vec_for_each(aggregate, &maps->declared) {
		size_declared(aggregate, options, host->cpu_slots);
		has_stack |= aggregate->has_stack;
	}
	if (maps->writers)
		bpf_map__set_max_entries(maps->writers, host->cpu_slots);
	size_stacks(script, options, has_stack);
	map_sizes_apply(script->object, &options->map_sizes, host->cpu_slots);
	return 0;
}

/* Whether the script has something of this name that --map-size can size. */
static bool offers_size(const struct script *script, struct suggestions *names)
{
	global_list globals = {};
	struct bpf_map *map;
	bool found = false;

	globals_list(script->object, &globals);
	vec_for_each(global, &globals)
		if (declared_name(global))
			found |= suggest_match(names, declared_name(global));
	vec_free(&globals);
	if (bpf_object__find_map_by_name(script->object, "btl_stacks_0"))
		found |= suggest_match(names, STACKS_NAME);
	bpf_object__for_each_map(map, script->object)
		if (map_is_users(map))
			found |= suggest_match(names, bpf_map__name(map));
	return found;
}

static int check_size_option(const script_list *scripts, const char *option, struct error *err)
{
	AUTO_FREE char *name = NULL;
	struct suggestions names = {};
	u32 entries;

	if (map_size_parse(option, &name, &entries, err))
		return error_prefix(err, "--map-size %s", option);
	if (!name)
		return 0;
	names.typed = name;
	vec_for_each(script, scripts)
		if (offers_size(*script, &names))
			return 0;
	fail_usage(err, "--map-size %s: there is no aggregate or map named %s", option, name);
	return suggest_hint(&names, err);
}

int aggregate_maps_check_options(const script_list *scripts, const struct script_options *options,
				 struct error *err)
{
	vec_for_each(option, &options->map_sizes)
		if (check_size_option(scripts, *option, err))
			return -1;
	return plain_results_check_options(scripts->items, scripts->count, &options->results, err);
}

void aggregate_maps_free(struct script *script)
{
	struct aggregate_maps *maps = TAKE(script->aggregates);

	if (!maps)
		return;
	vec_for_each(aggregate, &maps->declared)
		schema_free(aggregate->key_schema);
	vec_free(&maps->declared);
	plain_results_free(&maps->plain);
	free(maps);
}
