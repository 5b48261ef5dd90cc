#include "kernel/types/excerpt.h"

#include <bpf/btf.h>

#include "base/alloc.h"
#include "base/guard.h"

#define FLAVOR_MARK "___"

struct selection {
	u32_list old_ids; /* in the order of the new ones */
	u32 *new_ids;	  /* by old id; 0 if the type is not selected */
};

/* The mark is the last three underscores that have another character on each side. */
static size_t length_without_flavor(const char *name)
{
	size_t length = strlen(name);

	for (const char *at = name; (at = strstr(at, FLAVOR_MARK)); at += strspn(at, "_"))
		if (at > name && strspn(at, "_") == strlen(FLAVOR_MARK) && at[strlen(FLAVOR_MARK)])
			length = at - name;
	return length;
}

static void spell(u32 kind, const char *name, struct out *spelling)
{
	spelling->size = 0;
	out_char(spelling, (char)(kind == BTF_KIND_ENUM64 ? BTF_KIND_ENUM : kind));
	out_bytes(spelling, name, length_without_flavor(name));
}

void excerpt_want(struct intern *wanted, u32 kind, const char *name)
{
	AUTO(out_free) struct out spelling = {};

	spell(kind, name, &spelling);
	intern_bytes(wanted, spelling.data, spelling.size);
}

/* Returns its new id. */
static u32 select_type(struct selection *selection, u32 id)
{
	if (id && !selection->new_ids[id]) {
		vec_push(&selection->old_ids, id);
		selection->new_ids[id] = selection->old_ids.count;
	}
	return selection->new_ids[id];
}

static bool select_wanted(struct selection *selection, const struct btf *whole,
			  const struct intern *wanted)
{
	AUTO_FREE bool *found = xcalloc(wanted->entries.count, sizeof(*found));
	AUTO(out_free) struct out spelling = {};

	for (u32 id = 1; id < btf__type_cnt(whole); id++) {
		const struct btf_type *type = btf__type_by_id(whole, id);
		const struct interned *match;

		if (!btf_is_composite(type) && !btf_is_any_enum(type) && !btf_is_typedef(type) &&
		    !btf_is_func(type))
			continue;
		spell(btf_kind(type), btf__name_by_offset(whole, type->name_off), &spelling);
		match = intern_find(wanted, spelling.data, spelling.size);
		if (!match)
			continue;
		found[match->index] = true;
		select_type(selection, id);
	}
	return !memchr(found, false, wanted->entries.count);
}

/* A fresh copy still has the old ids. */
static void select_parts(struct selection *selection, struct btf_type *copy)
{
	if (btf_is_ptr(copy) || btf_is_func(copy)) {
		copy->type = 0;
	} else if (btf_is_mod(copy) || btf_is_typedef(copy)) {
		copy->type = select_type(selection, copy->type);
	} else if (btf_is_array(copy)) {
		btf_array(copy)->type = select_type(selection, btf_array(copy)->type);
		btf_array(copy)->index_type = select_type(selection, btf_array(copy)->index_type);
	} else if (btf_is_composite(copy)) {
		for (u32 i = 0; i < btf_vlen(copy); i++)
			btf_members(copy)[i].type =
				select_type(selection, btf_members(copy)[i].type);
	}
}

static bool copy_selected(struct selection *selection, const struct btf *whole, struct btf *excerpt)
{
	for (size_t i = 0; i < selection->old_ids.count; i++) {
		const int id = btf__add_type(excerpt, whole,
					     btf__type_by_id(whole, selection->old_ids.items[i]));

		if (id < 0)
			return false;
		select_parts(selection, (struct btf_type *)btf__type_by_id(excerpt, id));
	}
	return true;
}

bool excerpt_make(const struct btf *whole, const struct intern *wanted, struct out *raw)
{
	struct selection selection = { .new_ids = xcalloc(btf__type_cnt(whole), sizeof(u32)) };
	struct btf *excerpt = btf__new_empty();
	const void *data = NULL;
	u32 size;

	if (excerpt && select_wanted(&selection, whole, wanted) &&
	    copy_selected(&selection, whole, excerpt))
		data = btf__raw_data(excerpt, &size);
	if (data)
		out_bytes(raw, data, size);
	btf__free(excerpt);
	vec_free(&selection.old_ids);
	free(selection.new_ids);
	return data;
}
