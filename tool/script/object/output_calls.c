#include "script/object/output_calls.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/containers/cursor.h"

const struct btf_type *bare_type(const struct btf *btf, u32 id)
{
	const int bare = btf__resolve_type(btf, id);

	return bare > 0 ? btf__type_by_id(btf, bare) : NULL;
}

/* clang names a static variable FUNCTION.NAME, and adds .N if the function has several. */
bool output_call_of(const struct script *script, const struct global *global, struct constant *call)
{
	*call = (struct constant){ bpf_object__btf(script->object), global->type, global->value,
				   global->size };
	return strstr(global->name, "." BTL_STRING(BTL_CALL)) &&
	       constant_member(call, "first").size == sizeof(u32);
}

struct constant constant_member(const struct constant *whole, const char *name)
{
	const struct btf_type *type = whole->value ? bare_type(whole->btf, whole->type) : NULL;

	for (u32 i = 0; type && btf_is_struct(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		const u32 offset = btf_member_bit_offset(type, i) / 8;
		s64 size;

		if (strcmp(btf__name_by_offset(whole->btf, member->name_off) ?: "", name) != 0)
			continue;
		size = btf__resolve_size(whole->btf, member->type);
		if (size >= 0 && offset + size <= whole->size)
			return (struct constant){ whole->btf, member->type, whole->value + offset,
						  size };
	}
	return (struct constant){};
}

const char *constant_text(const struct constant *whole, const char *name)
{
	const struct constant member = constant_member(whole, name);

	return member.size && !member.value[member.size - 1] ? (const char *)member.value : NULL;
}

u32 constant_number(const struct constant *whole, const char *name)
{
	const struct constant member = constant_member(whole, name);

	return member.size == sizeof(u32) ? load_u32(member.value) : 0;
}

u32 constant_element_type(const struct constant *whole, const char *name)
{
	const struct constant member = constant_member(whole, name);
	const struct btf_type *type = member.value ? bare_type(whole->btf, member.type) : NULL;

	return type && btf_is_array(type) ? btf_array(type)->type : 0;
}

int output_call_blame(const struct constant *call, struct error *err)
{
	const char *file = constant_text(call, "file") ?: "?";

	while (starts_with(file, "./"))
		file += strlen("./");
	return err->usage ? -1 : error_prefix(err, "%s:%u", file, constant_number(call, "line"));
}
