#include "script/aggregates/declared.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "records/schema/leaves.h"

#define STATE_PREFIX BTL_STRING(BTL_AGGREGATE_STATE())

static struct bpf_map *find_map(const struct script *script, const char *prefix, const char *name)
{
	AUTO_FREE char *whole = xasprintf("%s%s", prefix, name);

	return bpf_object__find_map_by_name(script->object, whole);
}

/* A schema keeps no type names, so a struct btl_stack is recognised by its last member. */
static bool mark_stacks(struct schema *schema)
{
	bool found = false;

	vec_for_each(field, &schema->fields) {
		if (field->kind == FIELD_STRUCT && is_stack_size(field->size) &&
		    !strcmp(field[field->extent - 1].name, BTL_STRING(BTL_STACK_MEMBER))) {
			field->display = DISPLAY_STACK;
			found = true;
		}
	}
	return found;
}

static void find_stack_maps(const struct script *script, struct script_aggregate *aggregate)
{
	for (u32 tier = 0; tier < BTL_STACK_TIERS; tier++)
		aggregate->stacks[tier] =
			find_map(script, BTL_STRING(BTL_STACKS_MAP()), (char[]){ '0' + tier, 0 });
	if (!aggregate->stacks[0])
		aggregate->stacks[0] = find_map(script, BTL_STRING(BTL_STACK_TABLE_MAP), "");
}

static void clear_bits_of(const struct field *field, u32 offset, void *context)
{
	const u32 first = offset * 8 + field->bit_offset;
	const u32 end = MIN(first + (field->bit_size ?: field->size * 8), BTL_MAX_KEY * 8);
	u8 *padding = context;

	for (u32 bit = first; bit < end; bit++)
		padding[bit / 8] &= ~(1U << bit % 8);
}

static void mark_symbol_word(const struct field *field, u32 offset, void *words)
{
	if (field->display == DISPLAY_SYMBOL && field->size == sizeof(u64) && offset % 8 == 0)
		*(u32 *)words |= 1U << offset / 8;
}

/* An older object has no room for the owner, and only its kernel addresses get names. */
static void find_symbols(const struct script *script, struct script_aggregate *aggregate)
{
	AUTO_FREE char *name = xasprintf(BTL_STRING(BTL_SYMBOL_WORDS()) "%s", aggregate->name);
	const u32 end = sizeof(struct btl_cell_id) + aggregate->head.key_size;
	u32 words = 0;

	schema_each_leaf(aggregate->key_schema, aggregate->head.key_size, mark_symbol_word, &words);
	if (!words || end + sizeof(struct btl_key_owner) != bpf_map__key_size(aggregate->map))
		return;
	aggregate->owner_offset = end;
	global_set(&script->globals, name, &words, sizeof(words));
}

static int fail_damaged(const struct script *script, const char *name, struct error *err)
{
	fail(err, "%s: the aggregate %s is not as the header declares one", script->name, name);
	return error_hint(err, "build the script again");
}

/* Also tells the BPF side, through `state`, which bits of the key are padding. */
static int describe_key(const struct script *script, struct script_aggregate *aggregate,
			struct btl_aggregate *state, struct error *err)
{
	const struct btf *btf = bpf_object__btf(script->object);
	const struct btf_type *whole =
		btf__type_by_id(btf, bpf_map__btf_key_type_id(aggregate->map));
	u32 type;
	s64 size;

	if (!whole || !btf_is_struct(whole) || btf_vlen(whole) < 2 ||
	    btf_member_bit_offset(whole, 1) / 8 != sizeof(struct btl_cell_id))
		return fail_damaged(script, aggregate->name, err);
	type = btf_members(whole)[1].type;
	size = btf__resolve_size(btf, type);
	if (size < 0 || size > BTL_MAX_KEY ||
	    sizeof(struct btl_cell_id) + size > bpf_map__key_size(aggregate->map))
		return fail_damaged(script, aggregate->name, err);
	if (!size)
		return 0;
	aggregate->head.key_size = size;
	aggregate->key_schema = schema_from_btf(aggregate->name, btf, type, err);
	if (!aggregate->key_schema)
		return error_prefix(err, "%s: the key of %s", script->name, aggregate->name);
	if (mark_stacks(aggregate->key_schema))
		find_stack_maps(script, aggregate);
	find_symbols(script, aggregate);
	memset(state->padding, 0xff, sizeof(state->padding));
	schema_each_leaf(aggregate->key_schema, size, clear_bits_of, state->padding);
	return 0;
}

static bool holds_cells(const struct bpf_map *map, const struct script_aggregate *aggregate)
{
	return map && bpf_map__value_size(map) == sizeof(struct btl_cell) &&
	       bpf_map__key_size(map) == bpf_map__key_size(aggregate->map);
}

static int add_declared(struct script *script, const struct global *global, struct error *err)
{
	const char *name = global->name + strlen(STATE_PREFIX);
	struct btl_aggregate *state = global->value;
	struct script_aggregate aggregate = {
		.name = name,
		.storage = STORED_IN_CELLS,
		.shown_empty = true,
		.map = find_map(script, BTL_STRING(BTL_CELLS_MAP()), name),
		.hot = find_map(script, BTL_STRING(BTL_HOT_MAP()), name),
		.section = global->section,
		.offset = global->offset,
		.notes_new_cells = global->size == sizeof(*state),
	};

	if (!aggregate.map || (!aggregate.notes_new_cells &&
			       global->size != offsetof(struct btl_aggregate, has_new_cells)))
		return fail_damaged(script, name, err);
	if (state->shape.kind == BTL_STOPWATCH)
		aggregate.storage = STORED_IN_STOPWATCH;
	else if (state->shape.kind > BTL_STATS || !holds_cells(aggregate.map, &aggregate) ||
		 !holds_cells(aggregate.hot, &aggregate) ||
		 !find_map(script, BTL_STRING(BTL_WRITERS_MAP), ""))
		return fail_damaged(script, name, err);
	aggregate.head = (struct aggregate_head){
		.kind = state->shape.kind,
		.low = state->shape.low,
		.high = state->shape.high,
		.step = state->shape.step,
	};
	vec_push(&script->aggregates, aggregate);
	return describe_key(script, vec_last(&script->aggregates), state, err);
}

static int by_offset(const void *left, const void *right)
{
	const struct script_aggregate *a = left, *b = right;

	return COMPARE(a->offset, b->offset);
}

int declared_aggregates_find(struct script *script, struct error *err)
{
	vec_for_each(global, &script->globals)
		if (starts_with(global->name, STATE_PREFIX) && add_declared(script, global, err))
			return -1;
	vec_sort(&script->aggregates, by_offset);
	return 0;
}
