#include "script/plain/payloads.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <ctype.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "bpftrace-lite/abi.h"
#include "script/object/rows.h"
#include "script/plain/named_types.h"

struct bpf_map *payload_map(const struct script *script, const char *expression)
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

u32 payload_pointee(const struct script *script, const struct constant *call)
{
	AUTO_FREE char *suffix = xasprintf("." BTL_STRING(BTL_CALL_TYPE()) "%u",
					   constant_number(call, "type_number"));
	const struct btf_type *pointer = NULL;

	vec_for_each(global, &script->globals)
		if (!strcmp(strchrnul(global->name, '.'), suffix))
			pointer = bare_type(call->btf, global->type);
	return pointer && btf_is_ptr(pointer) ? pointer->type : 0;
}

int payload_check_size(u32 size, struct error *err)
{
	if (size == OUTPUT_ANY_SIZE || size <= BTL_MAX_PAYLOAD)
		return 0;
	return fail(err, "a payload can have %u bytes at most, and this one has %u",
		    BTL_MAX_PAYLOAD, size);
}

/*
 * `id`, or 0 if that says nothing of the payload. A number counts only if just that number is sent:
 * otherwise it is the start of a buffer of unknown type.
 */
static u32 telling_type(const struct btf *btf, u32 id, u32 sent)
{
	const struct btf_type *type = id ? bare_type(btf, id) : NULL;
	const s64 size = type ? btf__resolve_size(btf, id) : -1;

	return size >= 0 && (btf_is_composite(type) || btf_is_array(type) || size == sent) ? id : 0;
}

/* --type overrides the script's word, unless the call sends exactly one of its type. */
struct schema *payload_schema(const struct script *script, struct payload payload,
			      const struct output_options *options, struct error *err)
{
	const struct btf *btf = bpf_object__btf(script->object);
	const u32 declared = payload.map ? bpf_map__btf_value_type_id(payload.map) : 0;
	u32 type = telling_type(btf, payload.pointee, payload.size);
	u32 named = type ?: telling_type(btf, declared, OUTPUT_ANY_SIZE);

	if (named_type_find(script, payload.name, options, &named, err))
		return NULL;
	if (!type || btf__resolve_size(btf, type) != payload.size)
		type = named;
	return type ? schema_from_btf(payload.name, btf, type, err) : schema_unknown(payload.name);
}
