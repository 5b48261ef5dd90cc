#include "records/schema/leaves.h"

struct walk {
	u32 size;
	leaf_visitor visit;
	void *context;
};

/* NOLINTNEXTLINE(misc-no-recursion): a schema's depth is bounded. */
static void walk_field(const struct walk *walk, const struct field *field, u64 base)
{
	const u64 offset = base + field->offset;
	const struct field *inner = field + 1;

	if (!field->size || offset + field->size > walk->size)
		return;
	if (field->display == DISPLAY_STACK ||
	    (field->kind != FIELD_STRUCT && field->kind != FIELD_ARRAY)) {
		walk->visit(field, offset, walk->context);
	} else if (field->kind == FIELD_STRUCT) {
		for (; inner < field + field->extent; inner += inner->extent)
			walk_field(walk, inner, offset);
	} else if (field->extent > 1 && inner->size) {
		for (u64 i = 0; i < field->count && i * inner->size < field->size; i++)
			walk_field(walk, inner, offset + i * inner->size);
	}
}

void schema_each_leaf(const struct schema *schema, u32 size, leaf_visitor visit, void *context)
{
	if (schema && schema->fields.count)
		walk_field(&(struct walk){ size, visit, context }, schema->fields.items, 0);
}
