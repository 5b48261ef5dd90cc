#include "script/plain/outputs.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <ctype.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "bpftrace-lite/abi.h"
#include "script/object/rows.h"
#include "script/plain/named_types.h"

#define MAX_ADVICE_LINES 8

static bool is_own_event_array(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_PERF_EVENT_ARRAY &&
	       !name_is_ours(bpf_map__name(map));
}

/* The map in an expression such as `&events` or `(void *)&events`, or NULL. */
static struct bpf_map *map_named_in(const struct script *script, const char *expression)
{
	const char *name = strrchr(expression, '&');
	AUTO_FREE char *word = NULL;
	size_t size = 0;

	if (!name || strchr(expression, '?'))
		return NULL;
	name += 1 + strspn(name + 1, " (");
	while (isalnum((u8)name[size]) || name[size] == '_')
		size++;
	word = xstrndup(name, size);
	return bpf_object__find_map_by_name(script->object, word);
}

/* bcc's tools declare a ring buffer, and their loader may turn it into a perf_event_array. */
static void make_event_array(struct bpf_map *map)
{
	if (bpf_map__type(map) != BPF_MAP_TYPE_RINGBUF)
		return;
	bpf_map__set_type(map, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	bpf_map__set_key_size(map, sizeof(u32));
	bpf_map__set_value_size(map, sizeof(u32));
}

static u32 pointee_of_call(const struct script *script, const struct constant *call)
{
	AUTO_FREE char *suffix = xasprintf("." BTL_STRING(BTL_CALL_TYPE()) "%u",
					   constant_number(call, "type_number"));
	const struct btf_type *pointer = NULL;

	vec_for_each(global, &script->globals)
		if (!strcmp(strchrnul(global->name, '.'), suffix))
			pointer = bare_type(call->btf, global->type);
	return pointer && btf_is_ptr(pointer) ? pointer->type : 0;
}

/*
 * The type that a call sends, or 0. A pointer to a number counts only if the call sends just that
 * number: otherwise it is the start of a buffer of unknown type.
 */
static u32 type_of_call(const struct script *script, const struct constant *call)
{
	const u32 id = pointee_of_call(script, call);
	const struct btf_type *type = id ? bare_type(call->btf, id) : NULL;
	const s64 size = type ? btf__resolve_size(call->btf, id) : -1;

	if (size < 0)
		return 0;
	return btf_is_composite(type) || btf_is_array(type) ||
			       size == constant_number(call, "size") ?
		       id :
		       0;
}

/* --type overrides `type`, which may be 0, unless the call sends exactly one of that type. */
static struct schema *schema_for(const struct script *script, const struct bpf_map *map, u32 type,
				 u32 size, const struct output_options *options, struct error *err)
{
	const struct btf *btf = bpf_object__btf(script->object);
	const char *name = bpf_map__name(map);
	u32 named = type;

	if (named_type_find(script, name, options, &named, err))
		return NULL;
	if (!type || btf__resolve_size(btf, type) != size)
		type = named;
	return type ? schema_from_btf(name, btf, type, err) : schema_unknown(name);
}

int plain_outputs_add_call(struct script *script, const struct constant *call,
			   const struct output_options *options, struct error *err)
{
	struct bpf_map *named = map_named_in(script, constant_text(call, "map")), *map;
	const u32 size = constant_number(call, "size"), type = type_of_call(script, call);
	const u32 row = rows_next(script);
	u32 maps = 0;

	if (size != OUTPUT_ANY_SIZE && size > BTL_MAX_PAYLOAD)
		return fail(err, "a payload can have %u bytes at most, and this one has %u",
			    BTL_MAX_PAYLOAD, size);
	if (named)
		make_event_array(named);

	/* If a variable chooses the map, the call gets the same new row in every candidate. */
	bpf_object__for_each_map(map, script->object) {
		struct script_output output = { .map = map, .row = row };

		if (!is_own_event_array(map) || (named && map != named))
			continue;
		output.schema = schema_for(script, map, type, size, options, err);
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
		struct script_output output = { .map = map,
						.owns_schema = true,
						.unfiltered = true };

		if (!is_own_event_array(map))
			continue;
		output.schema = schema_for(script, map, 0, OUTPUT_ANY_SIZE, options, err);
		if (!output.schema)
			return -1;
		vec_push(&script->outputs, output);
	}
	return 0;
}

static int refuse_ring_buffer(const struct script *script, const char *map, struct error *err)
{
	struct out changes = {};
	struct constant call;
	u32 lines = 0;

	out_printf(&changes,
		   "make %s a BPF_MAP_TYPE_PERF_EVENT_ARRAY with a key_size and a value_size of 4 "
		   "and no max_entries",
		   map);
	vec_for_each(global, &script->globals) {
		const char *advice = output_call_of(script, global, &call) ?
					     constant_text(&call, "instead") :
					     NULL;
		const char *gap = advice ? strstr(advice, "&MAP") : NULL;

		if (!advice || lines++ >= MAX_ADVICE_LINES)
			continue;
		out_printf(&changes, "\n%s:%u: ", output_call_file(&call),
			   constant_number(&call, "line"));
		if (gap)
			out_printf(&changes, "%.*s&%s%s", (int)(gap - advice), advice, map,
				   gap + strlen("&MAP"));
		else
			out_string(&changes, advice);
	}
	if (!lines)
		out_printf(&changes,
			   "\nand send with bpf_perf_event_output(ctx, &%s, BPF_F_CURRENT_CPU, "
			   "&event, sizeof(event))",
			   map);
	fail(err,
	     "%s sends only through a BPF ring buffer (ringbuf), and the timeline is in perf's "
	     "rings",
	     script->name);
	error_hint(err, "%s", out_text(&changes));
	out_free(&changes);
	return -1;
}

static bool calls_printk(const struct bpf_program *program)
{
	const struct bpf_insn *code = bpf_program__insns(program);

	for (size_t i = 0; i < bpf_program__insn_cnt(program); i++)
		if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
		    (code[i].imm == BPF_FUNC_trace_printk || code[i].imm == BPF_FUNC_trace_vprintk))
			return true;
	return false;
}

/* Subprograms cannot be read yet, but libbpf's macros keep their formats in variables so named. */
static bool uses_trace_pipe(const struct script *script)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, script->object)
		if (calls_printk(program))
			return true;
	vec_for_each(global, &script->globals)
		if (strstr(global->name, ".____fmt"))
			return true;
	return false;
}

int plain_outputs_check(const struct script *script, struct error *err)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, script->object) {
		if (bpf_map__type(map) != BPF_MAP_TYPE_RINGBUF)
			continue;
		if (!script->outputs.count)
			return refuse_ring_buffer(script, bpf_map__name(map), err);
		notice("%s: what is sent to the ring buffer %s is not shown", script->name,
		       bpf_map__name(map));
	}
	vec_for_each(output, &script->outputs) {
		const char *name = output->schema->name;

		if (output->owns_schema && !output->schema->fields.count)
			notice("%s: the type of what is sent to %s is unknown, so it is shown in "
			       "hex%s; name it with --type %s=TYPE",
			       script->name, name,
			       output->unfiltered ? ", with up to 7 bytes of padding" : "", name);
	}
	if (uses_trace_pipe(script))
		notice("%s: bpf_printk() writes to the kernel's trace_pipe, which is not shown; "
		       "printf() of <bpftrace-lite.h> is",
		       script->name);
	return 0;
}
