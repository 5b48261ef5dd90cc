#include "script/plain/outputs.h"

#include <bpf/libbpf.h>

#include "script/object/rows.h"
#include "script/plain/payloads.h"

static bool is_own_event_array(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_PERF_EVENT_ARRAY &&
	       !name_is_ours(bpf_map__name(map));
}

int plain_outputs_add_call(struct script *script, const struct constant *call,
			   const struct output_options *options, struct error *err)
{
	struct bpf_map *named = payload_map(script, constant_text(call, "map")), *map;
	const u32 size = constant_number(call, "size"), pointee = payload_pointee(script, call);
	const u32 row = rows_next(script);
	u32 maps = 0;

	if (payload_check_size(size, err))
		return -1;
	/* bcc's tools declare a ring buffer, and their loader may turn it into this. */
	if (named && bpf_map__type(named) == BPF_MAP_TYPE_RINGBUF)
		rows_make_event_array(named);

	/* If a variable chooses the map, the call gets the same new row in every candidate. */
	bpf_object__for_each_map(map, script->object) {
		const struct payload payload = { bpf_map__name(map), map, pointee, size };
		struct script_output output = { .map = map, .row = row };

		if (!is_own_event_array(map) || (named && map != named))
			continue;
		output.schema = payload_schema(script, payload, options, err);
		if (!output.schema)
			return -1;
		rows_assign(script, output, size, constant_member(call, "first").value, named);
		maps++;
	}
	if (maps)
		return 0;
	return fail(err, "%s is no map of type BPF_MAP_TYPE_PERF_EVENT_ARRAY",
		    constant_text(call, "map"));
}

int plain_outputs_add_foreign(struct script *script, const struct output_options *options,
			      struct error *err)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, script->object) {
		const struct payload payload = { bpf_map__name(map), map, 0, OUTPUT_ANY_SIZE };
		struct script_output output = { .map = map,
						.owns_schema = true,
						.unfiltered = true };

		if (!is_own_event_array(map))
			continue;
		output.schema = payload_schema(script, payload, options, err);
		if (!output.schema)
			return -1;
		vec_push(&script->outputs, output);
	}
	return 0;
}

void plain_outputs_finish(const struct script *script)
{
	struct bpf_map *map;

	/* Some loaders take the payload's type as the value's, and mend the sizes. */
	bpf_object__for_each_map(map, script->object)
		if (is_own_event_array(map))
			rows_make_event_array(map);
	vec_for_each(output, &script->outputs) {
		const char *name = output->schema->name;

		if (output->owns_schema && !output->schema->fields.count)
			notice("%s: the type of what is sent to %s is unknown, so it is shown in "
			       "hex%s; name it with --type %s=TYPE",
			       script->name, name,
			       output->unfiltered ? ", with up to 7 bytes of padding" : "", name);
	}
}
