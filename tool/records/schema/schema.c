#include "records/schema/schema.h"

#include <ctype.h>

#include "base/alloc.h"
#include "records/printf/print_render.h"

/* Unions of arrays of unions could otherwise turn a small payload into gigabytes of text. */
#define MAX_VALUES (1U << 22)

struct schema *schema_unknown(const char *name)
{
	struct schema *schema = NEW(struct schema);

	schema->name = xstrdup(name);
	schema->duration_scale = 1;
	return schema;
}

void schema_free(struct schema *schema)
{
	if (!schema)
		return;
	vec_for_each(field, &schema->fields)
		field_free(field);
	vec_free(&schema->fields);
	print_format_free(schema->print_format);
	for (int json = 0; json < 2; json++)
		stencil_free(&schema->stencils[json]);
	free(schema->print_text);
	free(schema->name);
	free(schema);
}

/* The names of fields are printed as they are, so they must need no escaping. */
static void make_harmless(char *name)
{
	for (; *name; name++)
		if (!isalnum((u8)*name) && *name != '$')
			*name = '_';
}

static int by_value(const void *a, const void *b)
{
	const struct enumerator *left = a, *right = b;

	return COMPARE(left->value, right->value) ?: strcmp(left->name, right->name);
}

static bool scalar_is_sound(const struct field *field)
{
	const u32 most = field->kind == FIELD_INTEGER || field->kind == FIELD_FLOAT ? 16 : 8;

	if (field->kind == FIELD_STRING)
		return !field->bit_size;
	return field->size && field->size <= most && field->bit_offset < 8 &&
	       field->bit_offset + field->bit_size <= field->size * 8;
}

/* How many values printing the field visits; more than MAX_VALUES if it is unsound. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static u64 count_values(const struct field *field, u32 room, u32 depth)
{
	const u64 unsound = MAX_VALUES + 1ULL;
	u64 values = 1;

	if (!field->extent || field->extent > room || depth > SCHEMA_MAX_DEPTH ||
	    field->kind > FIELD_ARRAY || field->display >= FIELD_DISPLAYS ||
	    !field_allows(field, field->display))
		return unsound;
	if (field->kind < FIELD_STRUCT)
		return field->extent == 1 && scalar_is_sound(field) ? 1 : unsound;
	if (field->bit_size)
		return unsound;
	if (field->kind == FIELD_ARRAY) {
		if (field->extent < 2 || field[1].extent != field->extent - 1 || field[1].offset ||
		    (u64)field->count * field[1].size != field->size)
			return unsound;
		values = count_values(field + 1, field->extent - 1, depth + 1);
		return values > MAX_VALUES ? unsound : 1 + values * MAX(field->count, 1);
	}
	for_each_member(member, field) {
		values += count_values(member, field + field->extent - member, depth + 1);
		if (values > MAX_VALUES || (u64)member->offset + member->size > field->size)
			return unsound;
	}
	return values;
}

bool schema_has_number_at(const struct schema *schema, u32 index)
{
	const struct field *root = schema->fields.items;

	if (root && root->kind == FIELD_STRUCT)
		for_each_member(member, root)
			if ((u32)(member - root) == index)
				return member->kind == FIELD_INTEGER && member->size <= sizeof(u64);
	return false;
}

static struct value_type type_of(const struct schema *schema)
{
	const struct field *root = schema->fields.items;
	struct value_type type = {
		.root = root,
		.duration = schema->duration_field ? root + schema->duration_field : NULL,
		.duration_scale = schema->duration_scale,
	};

	vec_for_each(field, &schema->fields)
		if ((!strcmp(field->name, "family") || !strcmp(field->name, "af")) &&
		    schema_has_number_at(schema, field - root))
			type.family = field;
	return type;
}

static void make_stencils(struct schema *schema)
{
	schema->whole_size = schema->type.root ? schema->type.root->size : 0;
	schema->whole_limit = 0;
	for (int json = 0; json < 2; json++) {
		struct stencil *stencil = &schema->stencils[json];

		stencil_free(stencil);
		if (schema->print_format) {
			print_format_make_stencil(schema->print_format, json, stencil);
			schema->whole_limit = SIZE_MAX;
		} else if (value_make_stencil(&schema->type, json, stencil)) {
			schema->whole_limit = schema->whole_size + VALUE_PADDING_LIMIT;
		}
	}
}

int schema_finish(struct schema *schema, struct error *err)
{
	const struct field *root = schema->fields.items;

	if ((root && (root->extent != schema->fields.count || root->offset ||
		      count_values(root, root->extent, 0) > MAX_VALUES)) ||
	    (schema->duration_field && !schema_has_number_at(schema, schema->duration_field)) ||
	    (schema->subject_field && !schema_has_number_at(schema, schema->subject_field)) ||
	    (schema->request_field && !schema_has_number_at(schema, schema->request_field)))
		return fail(err, "the type of %s is malformed, or has over %u values", schema->name,
			    MAX_VALUES);
	vec_for_each(field, &schema->fields) {
		make_harmless(field->name);
		if (field->kind == FIELD_ENUM)
			vec_sort(&field->enumerators, by_value);
	}
	if (schema->print_text) {
		print_format_free(schema->print_format);
		schema->print_format =
			print_format_compile(schema->print_text, schema->fields.items, err);
		if (!schema->print_format)
			return -1;
	}
	vec_for_each(field, &schema->fields)
		schema->has_symbols |= field->display == DISPLAY_SYMBOL;
	schema->type = type_of(schema);
	make_stencils(schema);
	return 0;
}
