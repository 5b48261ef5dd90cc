#include "cli/one_liner/key_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "bpftrace-lite/names_abi.h"
#include "kernel/btf.h"
#include "script/btf/ext.h"

#define KEYS_PREFIX BTL_PREFIX "keys_"
#define KEY_PREFIX BTL_PREFIX "key_"
#define SHORTEST_STRING 16

/* What scripts call the header's types: mostly their names without the prefix. */
static const struct {
	const char *own, *public;
} renamed[] = {
	{ BTL_STRING(BTL_IPV4_TYPE), "ipv4_t" },
	{ BTL_STRING(BTL_IPV6_TYPE), "ipv6_t" },
	{ "btl_stack", "callstack_t" },
};

static const char *name_of(const struct btf *btf, const struct btf_type *type)
{
	return btf__name_by_offset(btf, type->name_off) ?: "";
}

/* NULL unless it is one of the header's types that say how a value is shown. */
static const char *public_name(const char *name)
{
	const size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (!strcmp(name, renamed[i].own))
			return renamed[i].public;
	if (!starts_with(name, BTL_PREFIX) || strcmp(name + length - 2, "_t") != 0)
		return NULL;
	return name + strlen(BTL_PREFIX);
}

static struct key_type string_type(u32 size, bool is_array)
{
	u32 stored = SHORTEST_STRING;

	while (stored < size)
		stored *= 2;
	return (struct key_type){ KEY_STRING, xasprintf("STRING(%u)", stored), stored,
				  .is_array = is_array };
}

static char *print_type(const struct btf *btf, u32 id)
{
	AUTO(out_free) struct out text = {};
	struct btf_dump *printer = btf_printer_create(btf, &text);
	LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options, .field_name = "");

	if (printer)
		btf_dump__emit_type_decl(printer, id, &options);
	btf_dump__free(printer);
	return xstrdup(out_text(&text));
}

static struct key_type type_of(const struct btf *btf, u32 id, bool is_literal)
{
	const u32 bare_id = MAX(btf__resolve_type(btf, id), 0), size = btf__resolve_size(btf, id);
	const struct btf_type *bare = btf__type_by_id(btf, bare_id), *type;
	const bool is_string =
		btf_is_struct(bare) && starts_with(name_of(btf, bare), "btl_string_");
	u32 named = bare_id;

	for (type = btf__type_by_id(btf, id);; type = btf__type_by_id(btf, id = type->type)) {
		const char *name = name_of(btf, type);

		if (public_name(name))
			return (struct key_type){ is_string ? KEY_STRING : KEY_OTHER,
						  xstrdup(public_name(name)), .size = size };
		if (!btf_is_mod(type) && !btf_is_typedef(type))
			break;
		if (btf_is_typedef(type) && !starts_with(name, BTL_PREFIX))
			named = id;
	}
	if (is_string ||
	    (btf_is_array(bare) && btf_array(bare)->nelems == size &&
	     !strcmp(name_of(btf,
			     btf__type_by_id(btf, btf__resolve_type(btf, btf_array(bare)->type))),
		     "char")))
		return string_type(size, !is_string && !is_literal);
	if (btf_is_ptr(bare))
		return (struct key_type){ KEY_POINTER, xstrdup("const void *"), .size = size };
	if (btf_is_int(bare) && !(btf_int_encoding(bare) & BTF_INT_BOOL) && size <= sizeof(u64)) {
		const bool is_signed = btf_int_encoding(bare) & BTF_INT_SIGNED;

		return (struct key_type){ KEY_INTEGER,
					  xasprintf("%c%u", is_signed ? 's' : 'u', size * CHAR_BIT),
					  size, .is_signed = is_signed };
	}
	return (struct key_type){ .text = print_type(btf, *name_of(btf, bare) ? bare_id : named),
				  .id = bare_id };
}

static bool is_struct_of(const struct btf *btf, u32 id, const char *prefix, const char *aggregate)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	return btf_is_struct(type) && starts_with(name_of(btf, type), prefix) &&
	       !strcmp(name_of(btf, type) + strlen(prefix), aggregate);
}

/* Returns the struct that this use has made its whole key. */
static u32 read_use(const struct btf *btf, const struct btf_type *note,
		    struct used_aggregate *aggregate)
{
	for (size_t i = 0; i < MIN(btf_vlen(note) / 2U, aggregate->types.count); i++) {
		const struct btf_member *pair = btf_members(note) + 1 + 2 * i;
		const struct key_type type =
			type_of(btf, pair[0].type, btf__resolve_size(btf, pair[1].type) > 0);

		if (uses_is_untyped_stopwatch(aggregate) &&
		    (type.class == KEY_INTEGER || type.class == KEY_POINTER))
			free(type.text);
		else
			uses_merge_type(&aggregate->types.items[i], type);
	}
	return btf_members(note)->type;
}

/* A map's definition gives its key by a pointer. */
static void adopt(const struct btf *btf, struct used_aggregate *aggregate)
{
	u32 key = 0;

	for (u32 id = 1; id < btf__type_cnt(btf); id++)
		if (is_struct_of(btf, id, KEYS_PREFIX, aggregate->name))
			key = read_use(btf, btf__type_by_id(btf, id), aggregate);
	for (u32 id = 1; key && id < btf__type_cnt(btf); id++) {
		struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

		if (btf_is_ptr(type) && is_struct_of(btf, type->type, KEY_PREFIX, aggregate->name))
			type->type = key;
	}
}

void key_types_adopt(struct out *object, used_list *used)
{
	AUTO(elf_file_close) struct elf_file file = { .fd = -1 };
	struct elf_section section;
	struct btf *btf;
	const void *raw;
	u32 size;

	if (!elf_image_open(&file, object->data, object->size) ||
	    !elf_section_named(&file, ".BTF", &section) || !(btf = object_btf_read(&file)))
		return;
	vec_for_each(aggregate, used)
		adopt(btf, aggregate);
	raw = btf__raw_data(btf, &size);
	memcpy(object->data + section.header.sh_offset, raw, MIN(size, section.header.sh_size));
	btf__free(btf);
}

bool key_types_agree(const used_list *used)
{
	vec_for_each(aggregate, used) {
		vec_for_each(use, &aggregate->uses)
			if (use->keys.count < aggregate->types.count &&
			    !uses_is_untyped_stopwatch(aggregate))
				return false;
		vec_for_each(type, &aggregate->types)
			if (type->is_uneven)
				return false;
	}
	return true;
}

static int check_key(const struct used_aggregate *aggregate, const struct key_type *type,
		     struct error *err)
{
	if (!type->text) {
		fail(err, "cannot tell the type of this key of %s", aggregate->name);
		return error_hint(err, "declare it before the probes: %s(%s, KEY_TYPE);",
				  aggregate->macro, aggregate->name);
	}
	if (type->is_mixed && !uses_is_untyped_stopwatch(aggregate)) {
		fail_usage(err, "this key of %s has another type in another use", aggregate->name);
		return error_hint(err, "cast them to one type, or give each use a name of its own");
	}
	if (starts_with(type->text, "struct " BTL_PREFIX) && strstr(type->text, "_loc")) {
		fail_usage(err, "this field only says where its data is");
		return error_hint(err, "write kernel_str(tracepoint_data(FIELD))");
	}
	return 0;
}

int key_types_check(const struct one_liner *liner, const used_list *used, struct error *err)
{
	vec_for_each(aggregate, used)
		for (size_t i = 0; i < aggregate->types.count; i++)
			if (check_key(aggregate, &aggregate->types.items[i], err))
				return one_liner_blame(
					liner, aggregate->uses.items->keys.items[i].start, err);
	return 0;
}
