#include "script/object/outputs.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "bpftrace-lite/abi.h"
#include "bpftrace-lite/plain_abi.h"
#include "bpftrace-lite/stamp_abi.h"
#include "script/object/rows.h"
#include "script/plain/outputs.h"
#include "script/plain/printk.h"
#include "script/plain/rings.h"

/* For each CPU. A task that is preempted keeps its slots, so there are as many as fit. */
#define SLOT_BYTES (512 << 10)

static int check_abi_version(const struct script *script, const void *version, size_t size,
			     struct error *err)
{
	if (size == sizeof(u32) && load_u32(version) <= BTL_ABI_VERSION)
		return 0;
	fail(err, "%s was built by a newer bpftrace-lite: its ABI version is %u, and this one's %u",
	     script->name, size < sizeof(u32) ? 0 : load_u32(version), BTL_ABI_VERSION);
	return error_hint(err, "upgrade, or build it again from its source");
}

static int describe_print(struct schema *schema, const struct constant *call, struct error *err)
{
	const struct constant literals = constant_member(call, "literals");
	u32 number = 0;

	for_each_member(argument, schema->fields.items) {
		const char *literal = constant_text(&literals, argument->name);

		if (argument->kind == FIELD_STRING && !argument->size && literal)
			vec_push(&argument->enumerators,
				 (struct enumerator){ xstrdup(literal), 0 });
		free(argument->name);
		argument->name = xasprintf("arg%u", ++number);
	}
	schema->subject_field = schema->request_field = 0;
	schema->print_text = xstrdup(constant_text(call, "format"));
	if (schema_finish(schema, err) || schema_fold_literals(schema, err))
		return error_prefix(err, "printf");
	return 0;
}

static int describe_event(struct schema *schema, bool is_span, struct error *err)
{
	struct field *root = schema->fields.items;

	for_each_member(member, root) {
		if (is_span && member == root + 1) {
			member->display = DISPLAY_DURATION;
			schema->duration_field = 1;
		} else if (!strcmp(member->name, "duration")) {
			fail(err, "the event %s has a field named duration, which is reserved",
			     schema->name);
			return error_hint(err, "rename it, or drop it and send with emit_span()");
		}
	}
	return schema_finish(schema, err);
}

static int add_header_call(struct script *script, const struct constant *call, struct error *err)
{
	const char *span = constant_text(call, "span"),
		   *event = span ?: constant_text(call, "event");
	struct script_output output = { .map = rows_own_map(script), .row = rows_next(script) };
	const struct constant stamp = constant_member(call, "stamp");
	void *first = constant_member(call, "first").value;
	u32 size;

	if (!output.map)
		return fail(err, "a call that sends is not described in full");
	output.schema = schema_from_btf(event ?: "printf", call->btf,
					constant_element_type(call, "payload"), err);
	if (!output.schema)
		return -1;
	if (event ? describe_event(output.schema, span, err) :
		    describe_print(output.schema, call, err)) {
		schema_free(output.schema);
		return -1;
	}
	size = output.schema->fields.items->size;
	script->largest_payload = MAX(script->largest_payload, size);
	rows_assign(script, output, size, first, true);
	if (first && stamp.size == sizeof(u32) && size <= BTL_MAX_STAMPED_PAYLOAD)
		vec_last(&script->senders)->stamp = stamp.value;
	return 0;
}

static int add_call(struct script *script, const struct constant *call,
		    const struct output_options *options, struct error *err)
{
	if (constant_text(call, "map"))
		return plain_outputs_add_call(script, call, options, err);
	if (constant_text(call, "format") || constant_text(call, "event") ||
	    constant_text(call, "span"))
		return add_header_call(script, call, err);
	script->lacks_context = true;
	if (constant_text(call, "printk"))
		return printk_add_call(script, call, err);
	return constant_text(call, "ring") ? rings_add_output(script, call, options, err) : 0;
}

int outputs_find(struct script *script, const struct output_options *options, struct error *err)
{
	const global_list *globals = &script->globals;
	const u32 sees_everyone = !!global_find(globals, BTL_STRING(BTL_UNFILTERED_CONSTANT), NULL);
	size_t size;
	const void *version = global_find(globals, BTL_STRING(BTL_VERSION_CONSTANT), &size);
	struct constant call;

	script->sees_everyone = sees_everyone;
	script->calls_dump = global_find(globals, BTL_STRING(BTL_CALLS_DUMP_CONSTANT), NULL);
	global_set(globals, BTL_STRING(BTL_SEES_EVERYONE_CONSTANT), &sees_everyone,
		   sizeof(sees_everyone));
	if (version ? check_abi_version(script, version, size, err) :
		      plain_outputs_add_foreign(script, options, err))
		return -1;
	vec_for_each(global, globals)
		if (output_call_of(script, global, &call) && add_call(script, &call, options, err))
			return output_call_blame(&call, err);
	if (rings_add_reservations(script, options, err) || rings_retire(script, err))
		return -1;
	plain_outputs_finish(script);
	return 0;
}

static u32 count_rows(const struct script *script, const struct bpf_map *map)
{
	u32 rows = 0;

	vec_for_each(output, &script->outputs)
		if (output->map == map)
			rows = MAX(rows, output->row + 1);
	return rows;
}

/* Sets errno. */
static int size_scratch(const struct script *script, struct bpf_map *map)
{
	const u32 stamped =
		MIN(sizeof(struct btl_stamped) + script->largest_payload, BTL_MAX_PAYLOAD);
	const u32 off_stack = script->largest_payload > BTL_STACK_PAYLOAD ? stamped : 0;
	const u32 size = ROUND_UP(MAX(off_stack, script->largest_slot), 8);

	if (!size)
		return bpf_map__set_max_entries(map, 1);
	if (script->largest_slot)
		bpf_map__set_max_entries(map, MIN(SLOT_BYTES / size, BTL_SLOTS_MAX));
	global_set(&script->globals, BTL_STRING(BTL_SLOT_SIZE_CONSTANT), &size, sizeof(size));
	return bpf_map__set_value_size(map, sizeof(u64) + size);
}

int outputs_prepare(struct script *script, const struct script_host *host, struct error *err)
{
	struct bpf_map *map =
		bpf_object__find_map_by_name(script->object, BTL_STRING(BTL_SCRATCH_MAP));

	if (map && size_scratch(script, map))
		return fail_errno(err, "cannot size the scratch space of %s", script->name);
	bpf_object__for_each_map(map, script->object) {
		const u32 rows = count_rows(script, map);

		if (rows && bpf_map__set_max_entries(map, rows * host->cpu_slots))
			return fail_errno(err, "cannot size the map %s", bpf_map__name(map));
	}
	vec_for_each(sender, &script->senders) {
		const u32 first = sender->row * host->cpu_slots;

		memcpy(sender->first, &first, sizeof(first));
	}
	global_set(&script->globals, BTL_STRING(BTL_CPU_SLOTS_CONSTANT), &host->cpu_slots,
		   sizeof(host->cpu_slots));
	return 0;
}

void outputs_free(struct script *script)
{
	vec_for_each(output, &script->outputs)
		if (output->owns_schema)
			schema_free(output->schema);
	vec_free(&script->outputs);
	vec_free(&script->senders);
}
