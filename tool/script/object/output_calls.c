#include "script/object/output_calls.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/containers/cursor.h"
#include "script/object/globals.h"

const struct btf_type *bare_type(const struct btf *btf, u32 id)
{
	const int bare = btf__resolve_type(btf, id);

	return bare > 0 ? btf__type_by_id(btf, bare) : NULL;
}

/* clang names a function's static variable FUNCTION.NAME, with .N after any but the first. */
void sites_list(const struct bpf_object *object, note_list *sites)
{
	global_list globals = {};

	globals_list(object, &globals);
	vec_for_each(global, &globals) {
		const struct note site = { bpf_object__btf(object), global->type, global->value,
					   global->size };

		if (strstr(global->name, ".btl_site") &&
		    note_member(&site, "first").size == sizeof(u32))
			vec_push(sites, site);
	}
	vec_free(&globals);
}

struct note note_member(const struct note *note, const char *name)
{
	const struct btf_type *type = note->value ? bare_type(note->btf, note->type) : NULL;

	for (u32 i = 0; type && btf_is_struct(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		const u32 offset = btf_member_bit_offset(type, i) / 8;
		s64 size;

		if (strcmp(btf__name_by_offset(note->btf, member->name_off) ?: "", name) != 0)
			continue;
		size = btf__resolve_size(note->btf, member->type);
		if (size >= 0 && offset + size <= note->size)
			return (struct note){ note->btf, member->type, note->value + offset, size };
	}
	return (struct note){};
}

const char *note_text(const struct note *note, const char *name)
{
	const struct note member = note_member(note, name);

	return member.size && !member.value[member.size - 1] ? (const char *)member.value : NULL;
}

u32 note_number(const struct note *note, const char *name)
{
	const struct note member = note_member(note, name);

	return member.size == sizeof(u32) ? load_u32(member.value) : 0;
}

u32 note_element_type(const struct note *note, const char *name)
{
	const struct note member = note_member(note, name);
	const struct btf_type *type = member.value ? bare_type(note->btf, member.type) : NULL;

	return type && btf_is_array(type) ? btf_array(type)->type : 0;
}

const char *site_file(const struct note *site)
{
	const char *file = note_text(site, "file") ?: "?";

	while (!strncmp(file, "./", strlen("./")))
		file += strlen("./");
	return file;
}
