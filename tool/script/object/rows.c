#include "script/object/rows.h"

#include <bpf/libbpf.h>

struct bpf_map *rows_own_map(const struct script *script)
{
	return bpf_object__find_map_by_name(script->object, BTL_STRING(BTL_OUTPUT_MAP));
}

void rows_make_event_array(struct bpf_map *map)
{
	bpf_map__set_type(map, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	bpf_map__set_key_size(map, sizeof(u32));
	bpf_map__set_value_size(map, sizeof(u32));
}

static bool same_schema(const struct schema *a, const struct schema *b)
{
	struct out left = {}, right = {};
	bool same;

	if (strcmp(a->name, b->name) != 0 || a->fields.count != b->fields.count)
		return false;
	schema_encode(a, &left);
	schema_encode(b, &right);
	same = left.size == right.size && !memcmp(left.data, right.data, left.size);
	out_free(&left);
	out_free(&right);
	return same;
}

/* The kernel rounds a payload and its 4-byte length up to a multiple of 8. */
static u8 padding_after(u32 size)
{
	return (sizeof(u32) - size) % sizeof(u64);
}

u32 rows_next(const struct script *script)
{
	return script->outputs.count ? script->outputs.items[script->outputs.count - 1].row + 1 : 0;
}

/* Calls that send the same type to one map share a schema, and so appear as one event. */
static void share_schema(const struct script *script, struct script_output *output)
{
	vec_for_each(other, &script->outputs) {
		if (other->owns_schema && other->map == output->map &&
		    same_schema(other->schema, output->schema)) {
			schema_free(output->schema);
			output->schema = other->schema;
			return;
		}
	}
	output->owns_schema = true;
}

static const struct script_output *find_row(const struct script *script,
					    const struct script_output *wanted)
{
	vec_for_each(other, &script->outputs)
		if (other->schema == wanted->schema && other->any_size == wanted->any_size &&
		    other->padding == wanted->padding)
			return other;
	return NULL;
}

void rows_assign(struct script *script, struct script_output output, u32 size, void *first,
		 bool may_share)
{
	const struct script_output *known;

	output.any_size = size == OUTPUT_ANY_SIZE;
	output.padding = padding_after(output.any_size ? 0 : size);
	share_schema(script, &output);
	known = may_share ? find_row(script, &output) : NULL;
	if (first)
		vec_push(&script->senders,
			 (struct output_sender){ .first = first,
						 .row = known ? known->row : output.row });
	if (known)
		return;
	vec_push(&script->outputs, output);
	for (u32 remainder = 1; output.any_size && remainder < sizeof(u64); remainder++) {
		output.owns_schema = false;
		output.row++;
		output.padding = padding_after(remainder);
		vec_push(&script->outputs, output);
	}
}
