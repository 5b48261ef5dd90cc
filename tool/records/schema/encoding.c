/* A schema as the body of a PRIVATE_SCHEMA record. */
#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "records/schema/schema.h"

/*
 * On the wire: a head, the name and any format, then each field with its name and its enumerators.
 * Strings end in a NUL. Then the u32 request_field, if there is one. A later release may add to the
 * end of the whole.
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
	if (schema->request_field)
		out_object(out, schema->request_field);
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
	if (cursor_left(&cursor) >= sizeof(u32))
		schema->request_field = cursor_u32(&cursor);
	if (cursor.failed)
		fail(err, "the type of a payload is cut short");
	else if (!schema_finish(schema, err))
		return schema;
	schema_free(schema);
	return NULL;
}
