#include "script/compile/kernel_types.h"

#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/btf.h"

/* How much of a type the script can see. */
enum reach {
	UNREACHED,
	REACHED,	/* the type, but not what its pointers point at */
	REACHED_BEYOND, /* the type and what it points at */
};

struct selection {
	const struct btf *btf;
	struct btf *own; /* the same, unless that is the shared kernel_btf() */
	const struct mentions *mentions;
	u32_list named; /* the types with any name that is mentioned, in whatever way */
	u8 *reach;	/* by type id */
	u32_list pending;
};

static u32 mentions_at(const struct selection *selection, u32 name_offset)
{
	const char *name = name_offset ? btf__name_by_offset(selection->btf, name_offset) : NULL;

	return name ? mentions_of(selection->mentions, name) : 0;
}

static bool has_tag(const struct btf_type *type)
{
	return btf_is_composite(type) || btf_is_any_enum(type);
}

static u32 *enumerator_name(const struct btf_type *type, u32 index)
{
	return btf_is_enum(type) ? &btf_enum(type)[index].name_off :
				   &btf_enum64(type)[index].name_off;
}

static bool has_kfuncs(const struct mentions *mentions)
{
	vec_for_each(name, &mentions->names.entries)
		if ((*name)->value & MENTION_KFUNC)
			return true;
	return false;
}

/* The one pass over all the kernel's names. Half of them are functions'. */
static void list_named(struct selection *selection)
{
	const bool wants_functions = has_kfuncs(selection->mentions);
	const u32 count = btf__type_cnt(selection->btf);

	for (u32 id = 1; id < count; id++) {
		const struct btf_type *type = btf__type_by_id(selection->btf, id);
		bool is_named = (wants_functions || !btf_is_func(type)) &&
				mentions_at(selection, type->name_off);

		for (u32 i = 0; !is_named && btf_is_any_enum(type) && i < btf_vlen(type); i++)
			is_named = mentions_at(selection, *enumerator_name(type, i));
		if (is_named)
			vec_push(&selection->named, id);
	}
}

static bool is_named_by_script(const struct selection *selection, const struct btf_type *type)
{
	if (btf_is_typedef(type))
		return mentions_at(selection, type->name_off) & MENTION_NAME;
	if (btf_is_func(type))
		return mentions_at(selection, type->name_off) & MENTION_KFUNC;
	if (!has_tag(type))
		return false;
	if ((mentions_at(selection, type->name_off) & (MENTION_TAG | MENTION_DEFINITION)) ==
	    MENTION_TAG)
		return true;
	for (u32 i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++)
		if (mentions_at(selection, *enumerator_name(type, i)) & MENTION_NAME)
			return true;
	return false;
}

static void reach(struct selection *selection, u32 id, enum reach how)
{
	if (id && id < btf__type_cnt(selection->btf) && selection->reach[id] < how) {
		selection->reach[id] = how;
		vec_push(&selection->pending, id);
	}
}

/* Follows a pointer member only if the script names it: otherwise it cannot be dereferenced. */
static void reach_parts(struct selection *selection, u32 id)
{
	const struct btf_type *type = btf__type_by_id(selection->btf, id);
	const enum reach how = selection->reach[id];

	if (btf_is_composite(type)) {
		const struct btf_member *member = btf_members(type);

		for (u32 i = 0; i < btf_vlen(type); i++, member++)
			reach(selection, member->type,
			      mentions_at(selection, member->name_off) & MENTION_MEMBER ?
				      REACHED_BEYOND :
				      REACHED);
	} else if (btf_is_func(type)) {
		const struct btf_type *prototype = btf__type_by_id(selection->btf, type->type);

		reach(selection, prototype->type, how);
		for (u32 i = 0; i < btf_vlen(prototype); i++)
			reach(selection, btf_params(prototype)[i].type, how);
	} else if (btf_is_array(type)) {
		reach(selection, btf_array(type)->type, how);
	} else if (btf_is_mod(type) || btf_is_typedef(type) ||
		   (btf_is_ptr(type) && how == REACHED_BEYOND)) {
		reach(selection, type->type, how);
	}
}

static void select_types(struct selection *selection, const struct mentions *mentions)
{
	selection->mentions = mentions;
	selection->reach = xcalloc(btf__type_cnt(selection->btf), 1);
	vec_for_each(id, &selection->named)
		if (is_named_by_script(selection, btf__type_by_id(selection->btf, *id)))
			reach(selection, *id, REACHED_BEYOND);
	while (selection->pending.count)
		reach_parts(selection, selection->pending.items[--selection->pending.count]);
}

/* Index 0 is the type's name, and index N the name of its Nth enumerator. */
static u32 *name_in(const struct btf *btf, u32 id, u32 index)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	return index ? enumerator_name(type, index - 1) : &type->name_off;
}

/* Gives it a unique form of its name. CO-RE ignores a "___" suffix. */
static int rename_one(struct selection *selection, u32 id, u32 index)
{
	AUTO_FREE char *name = xasprintf(
		"%s___kernel%u",
		btf__name_by_offset(selection->btf, *name_in(selection->btf, id, index)), id);
	int offset;

	if (!selection->own) {
		u32 size;
		const void *raw = btf__raw_data(selection->btf, &size);

		selection->btf = selection->own = btf__new(raw, size);
	}
	offset = selection->own ? btf__add_str(selection->own, name) : -1;
	if (offset < 0)
		return -1;
	*name_in(selection->own, id, index) = offset;
	return 0;
}

/*
 * Renames kernel types and enumerators that the script also defines, such as `struct event`. That
 * includes types which are only forward-declared: the script's struct would inherit
 * preserve_access_index from the declaration, and be relocated to the kernel's layout.
 */
static int rename_clashes(struct selection *selection)
{
	vec_for_each(named, &selection->named) {
		const u32 id = *named;
		const struct btf_type *type = btf__type_by_id(selection->btf, id);
		u32 count;

		if (!has_tag(type) && !btf_is_fwd(type))
			continue;
		count = selection->reach[id] && btf_is_any_enum(type) ? btf_vlen(type) : 0;
		for (u32 i = 0; i <= count; i++)
			if (mentions_at(selection, *name_in(selection->btf, id, i)) &
				    (i ? MENTION_ENUMERATOR : MENTION_DEFINITION) &&
			    rename_one(selection, id, i))
				return -1;
	}
	return 0;
}

/* As bpftool declares it: weak, so that a script can test for it. */
static int dump_kfunc(struct btf_dump *dump, const struct btf *btf, const struct btf_type *function,
		      struct out *header)
{
	LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options,
		    .field_name = btf__name_by_offset(btf, function->name_off));
	int result;

	out_string(header, "extern ");
	result = btf_dump__emit_type_decl(dump, function->type, &options);
	out_string(header, " __attribute__((weak, section(\".ksyms\")));\n");
	return result;
}

static int dump_reached(struct btf_dump *dump, const u8 *reach, u32 count)
{
	for (u32 id = 1; id < count; id++)
		if (reach[id] && btf_dump__dump_type(dump, id))
			return -1;
	return 0;
}

/* libbpf remembers what it has printed, so the `earlier` types are printed and dropped. */
static int dump_types(const struct selection *selection, const u8 *earlier, struct out *header)
{
	struct btf_dump *dump = btf_printer_create(selection->btf, header);
	const u32 count = btf__type_cnt(selection->btf);
	const size_t start = header->size;
	int result = !dump || (earlier && dump_reached(dump, earlier, count));

	header->size = start;
	result = result ?: dump_reached(dump, selection->reach, count);
	for (u32 id = 1; !result && id < count; id++)
		if (selection->reach[id] && btf_is_func(btf__type_by_id(selection->btf, id)))
			result = dump_kfunc(dump, selection->btf,
					    btf__type_by_id(selection->btf, id), header);
	btf_dump__free(dump);
	return result;
}

int kernel_types_write(const char *btf_path, const struct mentions *mentions,
		       const struct mentions *earlier, struct out *header, struct error *err)
{
	struct selection selection = { .own = btf_path ? kernel_btf_read(btf_path, err) : NULL };
	AUTO_FREE u8 *written = NULL;
	int result;

	selection.btf = btf_path ? selection.own : kernel_btf(err);
	if (!selection.btf)
		return -1;
	selection.mentions = mentions;
	list_named(&selection);
	if (earlier) {
		select_types(&selection, earlier);
		written = selection.reach;
	}
	select_types(&selection, mentions);

	out_string(header, KERNEL_TYPES_GUARD
		   "#ifndef BPF_NO_PRESERVE_ACCESS_INDEX\n"
		   "#pragma clang attribute push(__attribute__((preserve_access_index)), "
		   "apply_to = record)\n"
		   "struct btl_never_used;\n#endif\n"); /* clang warns if the pragma meets none */
	result = rename_clashes(&selection) ?: dump_types(&selection, written, header);
	out_string(header,
		   "#ifndef BPF_NO_PRESERVE_ACCESS_INDEX\n#pragma clang attribute pop\n#endif\n");
	if (result)
		result = fail_errno(err, "cannot turn the types of %s into C",
				    btf_path ?: KERNEL_BTF_PATH);
	vec_free(&selection.named);
	vec_free(&selection.pending);
	free(selection.reach);
	btf__free(selection.own);
	return result;
}
