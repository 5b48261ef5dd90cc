/* A printf's string literals are not sent with each call: they become part of its format. */
#include "base/alloc.h"
#include "records/printf/print_format.h"
#include "records/schema/schema.h"

static bool can_fold(const struct print_piece *piece)
{
	return piece->argument->kind == FIELD_STRING && piece->argument->enumerators.count &&
	       !piece->width && !piece->precision;
}

static void fold_literal(struct out *text, const struct print_piece *piece)
{
	const char *literal = piece->argument->enumerators.items->name;
	const size_t start = text->size, size = strnlen(literal, piece->conversion.precision);

	for (size_t i = 0; i < size; i++)
		out_repeat(text, literal[i], literal[i] == '%' ? 2 : 1);
	conversion_pad(text, &piece->conversion, start, size);
}

static void remove_argument(struct schema *schema, struct field *field)
{
	field_free(field);
	memmove(field, field + 1, (vec_last(&schema->fields) - field) * sizeof(*field));
	schema->fields.count--;
	schema->fields.items->extent--;
}

int schema_fold_literals(struct schema *schema, struct error *err)
{
	const struct print_piece *first = schema->print_format->pieces.items, *piece = first;
	VEC(size_t) folded_fields = {};
	const char *rest = schema->print_text;
	struct out text = {};

	for (const char *percent; (percent = strchr(rest, '%'));) {
		struct conversion conversion;

		out_bytes(&text, rest, percent - rest);
		rest = conversion_parse(percent, &conversion);
		if (conversion.kind != CONVERT_PERCENT && can_fold(piece)) {
			fold_literal(&text, piece);
			vec_push(&folded_fields, piece->argument - schema->fields.items);
		} else {
			out_bytes(&text, percent, rest - percent);
		}
		piece += conversion.kind != CONVERT_PERCENT;
	}
	out_string(&text, rest);
	while (folded_fields.count)
		remove_argument(schema,
				schema->fields.items + folded_fields.items[--folded_fields.count]);
	vec_free(&folded_fields);
	free(schema->print_text);
	schema->print_text = xstrdup(out_text(&text));
	out_free(&text);
	return schema_finish(schema, err);
}
