#include "records/schema/schema.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "records/printf/print_format.h"
#include "records/values/value.h"

/* Unions of arrays of unions could otherwise turn a small payload into gigabytes of text. */
#define MAX_VALUES (1U << 22)

struct schema *schema_unknown(const char *name)
{
	struct schema *schema = NEW(struct schema);

	schema->name = xstrdup(name);
	schema->duration_scale = 1;
	return schema;
}

void field_free(struct field *field)
{
	vec_for_each(enumerator, &field->enumerators)
		free(enumerator->name);
	vec_free(&field->enumerators);
	free(field->name);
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

static bool is_number(const struct field *field)
{
	return field->kind == FIELD_INTEGER || field->kind == FIELD_ENUM ||
	       field->kind == FIELD_POINTER;
}

bool field_allows(const struct field *field, enum field_display display)
{
	switch (display) {
	case DISPLAY_PLAIN:
	case DISPLAY_STACK:
		return true;
	case DISPLAY_HEX:
		return is_number(field) || field->kind >= FIELD_STRING;
	case DISPLAY_ADDRESS:
		return !field->bit_size && (field->size == 4 || field->size == 16);
	case DISPLAY_PORT:
		return is_number(field) && !field->bit_size && field->size >= 2 && field->size <= 8;
	case DISPLAY_STRING:
	case DISPLAY_STRINGS:
		return field->kind == FIELD_STRING ||
		       (field->kind == FIELD_ARRAY && field->count == field->size);
	case FIELD_DISPLAYS:
		return false;
	default:
		return is_number(field) && field->size <= sizeof(u64);
	}
}

bool field_add_to_stencil(struct stencil *stencil, const struct field *field,
			  const struct conversion *conversion)
{
	const struct stencil_integer integer = { field->offset, field->size, field->is_signed };

	return !field->bit_size && stencil_add_integer(stencil, integer, conversion);
}

/* Names are printed as they are, so they must need no escaping. */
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

int schema_finish(struct schema *schema, struct error *err)
{
	const struct field *root = schema->fields.items;

	if ((root && (root->extent != schema->fields.count || root->offset ||
		      count_values(root, root->extent, 0) > MAX_VALUES)) ||
	    (schema->duration_field && !schema_has_number_at(schema, schema->duration_field)) ||
	    (schema->subject_field && !schema_has_number_at(schema, schema->subject_field)))
		return fail(err, "the type of %s is malformed, or has over %u values", schema->name,
			    MAX_VALUES);
	vec_for_each(field, &schema->fields) {
		make_harmless(field->name);
		if ((!strcmp(field->name, "family") || !strcmp(field->name, "af")) &&
		    schema_has_number_at(schema, field - root))
			schema->family_field = field - root;
		if (field->kind != FIELD_ENUM)
			continue;
		vec_for_each(enumerator, &field->enumerators)
			make_harmless(enumerator->name);
		vec_sort(&field->enumerators, by_value);
	}
	if (schema->print_text && print_format_compile(schema, err))
		return -1;
	vec_for_each(field, &schema->fields)
		schema->has_symbols |= field->display == DISPLAY_SYMBOL;
	for (int json = 0; json < 2; json++) {
		stencil_free(&schema->stencils[json]);
		(schema->print_text ? print_format_make_stencil : value_make_stencil)(schema, json);
	}
	return 0;
}

/*
 * On the wire: a head, the name and any format, then each field with its name and its enumerators.
 * Strings end in a NUL. A later release may add to the end of the whole.
 */
struct wire_schema {
	u32 field_count, duration_field, subject_field, is_print;
	u64 duration_scale;
};

struct wire_field {
	u32 offset, size, count, extent, enumerator_count;
	u8 kind, display, bit_offset, bit_size, is_signed, reserved[3];
};

static void put_string(struct out *out, const char *text)
{
	out_bytes(out, text, strlen(text) + 1);
}

static void encode_field(const struct field *field, struct out *out)
{
	const struct wire_field wire = {
		.offset = field->offset,
		.size = field->size,
		.count = field->count,
		.extent = field->extent,
		.enumerator_count = field->enumerators.count,
		.kind = field->kind,
		.display = field->display,
		.bit_offset = field->bit_offset,
		.bit_size = field->bit_size,
		.is_signed = field->is_signed,
	};

	out_object(out, wire);
	put_string(out, field->name ?: "");
	vec_for_each(enumerator, &field->enumerators) {
		out_object(out, enumerator->value);
		put_string(out, enumerator->name);
	}
}

void schema_encode(const struct schema *schema, struct out *out)
{
	const struct wire_schema head = {
		.field_count = schema->fields.count,
		.duration_field = schema->duration_field,
		.subject_field = schema->subject_field,
		.is_print = !!schema->print_text,
		.duration_scale = schema->duration_scale,
	};

	out_object(out, head);
	put_string(out, schema->name);
	if (schema->print_text)
		put_string(out, schema->print_text);
	vec_for_each(field, &schema->fields)
		encode_field(field, out);
}

static struct field decode_field(struct cursor *cursor)
{
	struct wire_field wire;
	struct field field;

	cursor_copy(cursor, &wire, sizeof(wire));
	field = (struct field){
		.name = xstrdup(cursor_string(cursor)),
		.kind = wire.kind,
		/* A display of a later release: the bare value is still right. */
		.display = wire.display < FIELD_DISPLAYS ? wire.display : DISPLAY_PLAIN,
		.offset = wire.offset,
		.size = wire.size,
		.bit_offset = wire.bit_offset,
		.bit_size = wire.bit_size,
		.is_signed = wire.is_signed,
		.count = wire.count,
		.extent = wire.extent,
	};
	for (u32 i = 0; i < wire.enumerator_count && !cursor->failed; i++) {
		const u64 value = cursor_u64(cursor);

		vec_push(&field.enumerators,
			 (struct enumerator){ xstrdup(cursor_string(cursor)), value });
	}
	return field;
}

struct schema *schema_decode(const void *data, size_t size, struct error *err)
{
	struct cursor cursor = cursor_over(data, size);
	struct wire_schema head;
	struct schema *schema;

	cursor_copy(&cursor, &head, sizeof(head));
	schema = schema_unknown(cursor_string(&cursor));
	if (head.is_print)
		schema->print_text = xstrdup(cursor_string(&cursor));
	schema->duration_field = head.duration_field;
	schema->subject_field = head.subject_field;
	schema->duration_scale = head.duration_scale;
	for (u32 i = 0; i < MIN(head.field_count, SCHEMA_MAX_FIELDS) && !cursor.failed; i++)
		vec_push(&schema->fields, decode_field(&cursor));
	if (cursor.failed)
		fail(err, "the type of a payload is cut short");
	else if (!schema_finish(schema, err))
		return schema;
	schema_free(schema);
	return NULL;
}
