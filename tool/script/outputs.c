#include "script/outputs.h"

#include <bpf/libbpf.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/guard.h"
#include "bpftrace-lite/abi.h"
#include "records/print_format.h"
#include "script/globals.h"
#include "script/script.h"
#include "script/sites.h"

#define OUTPUT_MAP "btl_output"
#define SCRATCH_MAP "btl_scratch"

static int check_abi_version(const struct script *script, struct error *err)
{
	size_t size = 0;
	const void *version = global_find(script->object, "btl_abi_version", &size);

	if (!version || (size == sizeof(u32) && load_u32(version) <= BTL_ABI_VERSION))
		return 0;
	fail(err, "%s was built by a newer bpftrace-lite: its ABI version is %u, and this one's %u",
	     script->name, size < sizeof(u32) ? 0 : load_u32(version), BTL_ABI_VERSION);
	return error_hint(err, "upgrade, or build it again from its source");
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

void outputs_add(struct script *script, struct script_output output, u32 size, void *first)
{
	const u32 rows = size == OUTPUT_ANY_SIZE ? sizeof(u64) : 1;
	struct output_sender sender = { .first = first };

	output.owns_schema = true;
	output.any_size = size == OUTPUT_ANY_SIZE;
	output.padding = first && !output.any_size ? padding_after(size) : 0;
	vec_for_each(other, &script->outputs) {
		if (other->map != output.map)
			continue;
		output.row++;
		if (other->schema != output.schema) {
			if (!output.owns_schema || !same_schema(other->schema, output.schema))
				continue;
			schema_free(output.schema);
			output.schema = other->schema;
			output.owns_schema = false;
		}
		if (other->any_size == output.any_size &&
		    (output.any_size || other->padding == output.padding)) {
			sender.row = other->row;
			vec_push(&script->senders, sender);
			return;
		}
	}
	sender.row = output.row;
	vec_push(&script->senders, sender);
	for (u32 i = 0; i < rows; i++, output.row++, output.owns_schema = false) {
		if (output.any_size)
			output.padding = padding_after(i);
		vec_push(&script->outputs, output);
	}
}

static int describe_print(struct schema *schema, const struct note *site, struct error *err)
{
	const struct note literals = note_member(site, "literals");
	u32 number = 0;

	for_each_member(argument, schema->fields.items) {
		const char *literal = note_text(&literals, argument->name);

		if (argument->kind == FIELD_STRING && !argument->size && literal)
			vec_push(&argument->enumerators, (struct enumerator){ xstrdup(literal), 0 });
		free(argument->name);
		argument->name = xasprintf("arg%u", ++number);
	}
	schema->subject_field = 0;
	schema->print_text = xstrdup(note_text(site, "format"));
	if (schema_finish(schema, err) || print_format_fold_literals(schema, err))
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

static int add_header_site(struct script *script, const struct note *site, struct error *err)
{
	const char *span = note_text(site, "span"), *event = span ?: note_text(site, "event");
	struct script_output output = {
		.map = bpf_object__find_map_by_name(script->object, OUTPUT_MAP),
	};

	if (!output.map || (!event && !note_text(site, "format")))
		return fail(err, "a call that sends is not described in full");
	output.schema = schema_from_btf(event ?: "printf", site->btf,
					note_element_type(site, "payload"), err);
	if (!output.schema)
		return -1;
	if (event ? describe_event(output.schema, span, err) :
		    describe_print(output.schema, site, err)) {
		schema_free(output.schema);
		return -1;
	}
	script->largest_payload = MAX(script->largest_payload, output.schema->fields.items->size);
	outputs_add(script, output, output.schema->fields.items->size,
		    note_member(site, "first").value);
	return 0;
}

static int blame_site(const struct note *site, struct error *err)
{
	const char *file = note_text(site, "file") ?: "?";

	while (!strncmp(file, "./", 2))
		file += 2;
	return error_prefix(err, "%s:%u", file, note_number(site, "line"));
}

int outputs_find(struct script *script, const struct output_options *options, struct error *err)
{
	note_list sites = {};
	int result = check_abi_version(script, err);
	u32 sees_everyone;

	(void)options;
	script->sees_everyone = global_find(script->object, "btl_unfiltered", NULL);
	sees_everyone = script->sees_everyone;
	global_set(script->object, "btl_sees_everyone", &sees_everyone, sizeof(sees_everyone));
	sites_list(script->object, &sites);
	vec_for_each(site, &sites)
		if (!result && add_header_site(script, site, err))
			result = blame_site(site, err);
	vec_free(&sites);
	return result;
}

static u32 count_rows(const struct script *script, const struct bpf_map *map)
{
	u32 rows = 0;

	vec_for_each(output, &script->outputs)
		rows += output->map == map;
	return rows;
}

int outputs_prepare(struct script *script, const struct script_host *host, struct error *err)
{
	struct bpf_map *map = bpf_object__find_map_by_name(script->object, SCRATCH_MAP);

	if (map && script->largest_payload <= BTL_STACK_PAYLOAD)
		bpf_map__set_max_entries(map, 1);
	else if (map &&
		 bpf_map__set_value_size(map, sizeof(u64) + ROUND_UP(script->largest_payload, 8)))
		return fail_errno(err, "cannot size the scratch space of %s", script->name);
	bpf_object__for_each_map(map, script->object) {
		const u32 rows = count_rows(script, map);

		if (rows && bpf_map__set_max_entries(map, rows * host->cpu_slots))
			return fail_errno(err, "cannot size the map %s", bpf_map__name(map));
	}
	vec_for_each(sender, &script->senders) {
		const u32 first = sender->row * host->cpu_slots;

		if (sender->first)
			memcpy(sender->first, &first, sizeof(first));
	}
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
