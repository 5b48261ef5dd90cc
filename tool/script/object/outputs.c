#include "script/object/outputs.h"

#include <bpf/libbpf.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "bpftrace-lite/abi.h"
#include "script/object/globals.h"
#include "script/plain/outputs.h"

#define ABI_VERSION "btl_abi_version"
#define OUTPUT_MAP "btl_output"
#define SCRATCH_MAP "btl_scratch"

static int check_abi_version(const struct script *script, struct error *err)
{
	size_t size = 0;
	const void *version = global_find(script->object, ABI_VERSION, &size);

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

u32 outputs_next_row(const struct script *script)
{
	return script->outputs.count ? script->outputs.items[script->outputs.count - 1].row + 1 : 0;
}

/* Sites that send the same type to one map share a schema, and so an event. */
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

void outputs_add(struct script *script, struct script_output output, u32 size, void *first,
		 bool may_share_row)
{
	const struct script_output *known;

	output.any_size = size == OUTPUT_ANY_SIZE;
	output.padding = padding_after(output.any_size ? 0 : size);
	share_schema(script, &output);
	known = may_share_row ? find_row(script, &output) : NULL;
	vec_push(&script->senders,
		 (struct output_sender){ first, known ? known->row : output.row });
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

static int describe_print(struct schema *schema, const struct note *site, struct error *err)
{
	const struct note literals = note_member(site, "literals");
	u32 number = 0;

	for_each_member(argument, schema->fields.items) {
		const char *literal = note_text(&literals, argument->name);

		if (argument->kind == FIELD_STRING && !argument->size && literal)
			vec_push(&argument->enumerators,
				 (struct enumerator){ xstrdup(literal), 0 });
		free(argument->name);
		argument->name = xasprintf("arg%u", ++number);
	}
	schema->subject_field = 0;
	schema->print_text = xstrdup(note_text(site, "format"));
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

static int add_header_site(struct script *script, const struct note *site, struct error *err)
{
	const char *span = note_text(site, "span"), *event = span ?: note_text(site, "event");
	struct script_output output = {
		.map = bpf_object__find_map_by_name(script->object, OUTPUT_MAP),
		.row = outputs_next_row(script),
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
		    note_member(site, "first").value, true);
	return 0;
}

static int add_site(struct script *script, const struct note *site,
		    const struct output_options *options, struct error *err)
{
	if (note_text(site, "instead"))
		return 0;
	if (note_text(site, "map") ? plain_outputs_add_site(script, site, options, err) :
				     add_header_site(script, site, err))
		return err->usage ? -1 :
				    error_prefix(err, "%s:%u", site_file(site),
						 note_number(site, "line"));
	return 0;
}

int outputs_find(struct script *script, const struct output_options *options, struct error *err)
{
	const u32 sees_everyone = !!global_find(script->object, "btl_unfiltered", NULL);
	note_list sites = {};
	int result = check_abi_version(script, err);

	script->sees_everyone = sees_everyone;
	global_set(script->object, "btl_sees_everyone", &sees_everyone, sizeof(sees_everyone));
	if (!global_find(script->object, ABI_VERSION, NULL))
		result = plain_outputs_add_foreign(script, options, err);
	sites_list(script->object, &sites);
	vec_for_each(site, &sites)
		result = result ?: add_site(script, site, options, err);
	result = result ?: plain_outputs_check(script, &sites, err);
	vec_free(&sites);
	return result;
}

static u32 count_rows(const struct script *script, const struct bpf_map *map)
{
	u32 rows = 0;

	vec_for_each(output, &script->outputs)
		if (output->map == map)
			rows = MAX(rows, output->row + 1);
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

		memcpy(sender->first, &first, sizeof(first));
	}
	global_set(script->object, "btl_cpu_slots", &host->cpu_slots, sizeof(host->cpu_slots));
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
