/*
 * libtraceevent knows integers of 1, 2, 4 and 8 bytes, strings, and a few helpers. Everything else
 * is flattened into those, or computed from them by the expressions of the print format.
 */
#include "perfdata/header/synthetic_tracepoint.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/guard.h"
#include "records/values/conversion.h"
#include "records/schema/schema.h"

/* libtraceevent gets slow with more: longer arrays print as bytes. */
#define ELEMENTS_MAX 256
#define FIELDS_MAX 4096
#define ENUMERATORS_MAX 1024

struct translation {
	const struct schema *schema;
	struct out fields, print_fmt, arguments;
	struct intern names;
};

/* A field at its place in the payload. */
struct place {
	const struct field *field;
	u32 offset;
	const char *name;
};

static void append_literal(struct out *out, const char *text, size_t size, bool in_print_fmt)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '"' || text[i] == '\\')
			out_printf(out, "\\%c", text[i]);
		else if (text[i] == '\n' || text[i] == '\t')
			out_string(out, text[i] == '\n' ? "\\n" : "\\t");
		else if (text[i] == '%' && in_print_fmt)
			out_string(out, "%%");
		else
			out_char(out, iscntrl((u8)text[i]) ? '?' : text[i]);
	}
}

/* libtraceevent never finds the end of a string whose last character is a backslash. */
static void end_literal(struct out *out)
{
	if (out->size && out->data[out->size - 1] == '\\')
		out_char(out, ' ');
}

static void append_quoted(struct out *out, const char *text)
{
	out_char(out, '"');
	append_literal(out, text, strlen(text), false);
	end_literal(out);
	out_char(out, '"');
}

/* Returns a C identifier, close to `wanted`, that no other field has. */
static const char *claim_name(struct translation *t, const char *wanted)
{
	AUTO(out_free) struct out name = {};

	if (!isalpha((u8)*wanted) || strncmp(wanted, "common_", strlen("common_")) == 0)
		out_char(&name, '_');
	for (; *wanted; wanted++)
		out_char(&name, isalnum((u8)*wanted) ? *wanted : '_');
	if (intern_find(&t->names, name.data, name.size))
		out_printf(&name, "_%zu", t->names.entries.count);
	return intern_string(&t->names, out_text(&name));
}

static const char *declare(struct translation *t, const char *type, struct place place, u32 size,
			   bool is_array)
{
	const char *name = claim_name(t, place.name);

	out_printf(&t->fields, "\tfield:%s %s", type, name);
	if (is_array)
		out_printf(&t->fields, size ? "[%u]" : "[]", size);
	out_printf(&t->fields, ";\toffset:%zu;\tsize:%u;\tsigned:%d;\n",
		   sizeof(struct script_payload_head) + place.offset, size, *type == 's');
	return name;
}

static const char *declare_integer(struct translation *t, struct place place, u32 size,
				   bool is_signed)
{
	AUTO_FREE char *type = xasprintf("%c%u", is_signed ? 's' : 'u', size * 8);

	return declare(t, type, place, size, false);
}

/* A final string may be sent only in part, so it gets size 0: up to the end of the payload. */
static const char *declare_string(struct translation *t, struct place place)
{
	const struct field *after = place.field + place.field->extent;
	const bool last =
		after == t->schema->fields.items + t->schema->fields.count &&
		place.offset + place.field->size + sizeof(u64) > t->schema->fields.items[0].size;

	return declare(t, "char", place, last ? 0 : place.field->size, true);
}

static u64 low_bits(u32 count)
{
	return count >= 64 ? UINT64_MAX : (1ULL << count) - 1;
}

/* Appends an expression for a bit-field's value, extended to 64 bits. */
static void bits_argument(struct translation *t, struct place place)
{
	const struct field *field = place.field;
	const u32 payload_size = t->schema->fields.items[0].size;
	const u32 first = place.offset * 8 + field->bit_offset;
	u32 size = 1, shift;
	const char *name;

	while (size < sizeof(u64) && size * 8 < first % 8 + field->bit_size)
		size *= 2;
	place.offset = payload_size >= size ? MIN(first / 8, payload_size - size) : 0;
	shift = first - place.offset * 8;
	name = declare_integer(t, place, size, false);
	out_printf(&t->arguments, "((REC->%s >> %u) & 0x%llx)", name, shift,
		   low_bits(field->bit_size));

	/* libtraceevent regroups by precedence even across brackets, so this cannot subtract. */
	if (field->is_signed)
		out_printf(&t->arguments, " | (((REC->%s >> %u) & 1) * 0x%llx)", name,
			   shift + field->bit_size - 1, ~low_bits(field->bit_size));
}

static void integer_argument(struct translation *t, struct place place)
{
	const u32 size = MIN(place.field->size, sizeof(u64));

	if (place.field->bit_size)
		bits_argument(t, place);
	else
		out_printf(&t->arguments, "REC->%s",
			   declare_integer(t, place, size, place.field->is_signed));
}

static void print_bytes(struct translation *t, struct place place)
{
	out_string(&t->print_fmt, "%s");
	out_printf(&t->arguments, ", __print_hex(REC->%s, %u)",
		   declare(t, "u8", place, place.field->size, true), place.field->size);
}

static void print_string_of(struct translation *t, const char *flags, const char *name)
{
	out_printf(&t->print_fmt, "%%%ss", flags);
	out_printf(&t->arguments, ", REC->%s", name);
}

static void print_integer(struct translation *t, struct place place, const char *flags, u32 size,
			  char letter)
{
	out_string(&t->arguments, ", ");
	integer_argument(t, place);
	out_printf(&t->print_fmt, "%%%s%s%c", flags,
		   size == 1 ? "hh" :
		   size == 2 ? "h" :
		   size == 4 ? "" :
			       "ll",
		   letter);
}

static void print_hex(struct translation *t, struct place place)
{
	out_string(&t->print_fmt, "0x");
	print_integer(t, place, "", sizeof(u64), 'x');
}

static void print_symbol(struct translation *t, struct place place, char style)
{
	out_string(&t->arguments, ", ");
	integer_argument(t, place);
	out_printf(&t->print_fmt, "%%p%c", style);
}

static bool is_address_size(u32 size)
{
	return size == 4 || size == 16;
}

static void print_network_address(struct translation *t, struct place place)
{
	out_string(&t->print_fmt, place.field->size == 4 ? "%pI4" : "%pI6c");
	out_printf(&t->arguments, ", REC->%s", declare(t, "u8", place, place.field->size, true));
}

static void print_port(struct translation *t, struct place place)
{
	const char *name = declare_integer(t, place, sizeof(u16), false);

	out_string(&t->print_fmt, "%u");
	out_printf(&t->arguments, ", (((REC->%s & 0xff) << 8) | (REC->%s >> 8))", name, name);
}

static void print_named(struct translation *t, struct place place, const char *flags)
{
	const struct field *field = place.field;
	const u64 mask = !field->bit_size ? low_bits(field->size * 8) : UINT64_MAX;

	out_printf(&t->print_fmt, "%%%ss", flags);
	out_string(&t->arguments, ", __print_symbolic(");
	integer_argument(t, place);
	if (field->kind == FIELD_BOOL)
		out_string(&t->arguments, ", { 0, \"false\" }, { 1, \"true\" }");
	for (size_t i = 0; i < field->enumerators.count && i < ENUMERATORS_MAX; i++) {
		const struct enumerator *named = &field->enumerators.items[i];

		out_printf(&t->arguments, ", { 0x%llx, ", named->value & mask);
		append_quoted(&t->arguments, named->name);
		out_string(&t->arguments, " }");
	}
	out_char(&t->arguments, ')');
}

static void print_wide_integer(struct translation *t, struct place place)
{
	const char *low = declare_integer(t, place, sizeof(u64), false);

	place.offset += sizeof(u64);
	out_string(&t->print_fmt, "0x%llx%016llx");
	out_printf(&t->arguments, ", REC->%s, REC->%s",
		   declare_integer(t, place, sizeof(u64), false), low);
}

static void print_value(struct translation *t, struct place place);

static void print_members(struct translation *t, struct place place)
{
	for_each_member(member, place.field) {
		AUTO_FREE char *name =
			xasprintf("%s%s%s", place.name, *place.name ? "_" : "", member->name);

		out_string(&t->print_fmt, member == place.field + 1 ? "" : " ");
		append_literal(&t->print_fmt, member->name, strlen(member->name), true);
		out_char(&t->print_fmt, '=');
		print_value(t, (struct place){ member, place.offset + member->offset, name });
	}
}

static void print_elements(struct translation *t, struct place place)
{
	const struct field *element = place.field + 1;

	out_char(&t->print_fmt, '[');
	for (u32 i = 0; i < place.field->count; i++) {
		AUTO_FREE char *name = xasprintf("%s_%u", place.name, i);

		out_string(&t->print_fmt, i ? "," : "");
		print_value(t, (struct place){ element, place.offset + i * element->size, name });
	}
	out_char(&t->print_fmt, ']');
}

static bool is_word(const struct field *field)
{
	return field->bit_size || field->size == 1 || field->size == 2 || field->size == 4 ||
	       field->size == 8;
}

static void print_scalar(struct translation *t, struct place place)
{
	const struct field *field = place.field;

	if (field->kind == FIELD_INTEGER && field->size == 2 * sizeof(u64) && !field->bit_size) {
		print_wide_integer(t, place);
	} else if (!is_word(field)) {
		print_bytes(t, place);
	} else if (field->display == DISPLAY_SYMBOL) {
		print_symbol(t, place, 'S');
	} else if (field->display == DISPLAY_PORT && field->size == sizeof(u16)) {
		print_port(t, place);
	} else if (field->kind == FIELD_BOOL || field->enumerators.count) {
		print_named(t, place, "");
	} else if (field->display == DISPLAY_HEX || field->kind == FIELD_POINTER ||
		   field->kind == FIELD_FLOAT) {
		print_hex(t, place);
	} else {
		print_integer(t, place, "", field->bit_size ? sizeof(u64) : field->size,
			      field->is_signed ? 'd' : 'u');
	}
}

static void print_value(struct translation *t, struct place place)
{
	const struct field *field = place.field;
	const bool nested = field->kind == FIELD_STRUCT || field->kind == FIELD_ARRAY;

	if (field->display == DISPLAY_ADDRESS && is_address_size(field->size)) {
		print_network_address(t, place);
	} else if (field->kind == FIELD_STRING) {
		print_string_of(t, "", declare_string(t, place));
	} else if (!nested) {
		print_scalar(t, place);
	} else if (field->count > ELEMENTS_MAX || t->names.entries.count > FIELDS_MAX) {
		print_bytes(t, place);
	} else if (field->kind == FIELD_ARRAY) {
		print_elements(t, place);
	} else {
		out_char(&t->print_fmt, '{');
		print_members(t, place);
		out_char(&t->print_fmt, '}');
	}
}

static void print_argument(struct translation *t, struct place place, const char *flags,
			   const struct conversion *conversion)
{
	const struct field *field = place.field;
	const enum conversion_kind kind = conversion->kind;

	if (kind == CONVERT_STRING && field->kind == FIELD_ENUM && is_word(field)) {
		print_named(t, place, flags);
	} else if (kind == CONVERT_STRING && field->enumerators.count) {
		out_printf(&t->print_fmt, "%%%ss", flags);
		out_string(&t->arguments, ", ");
		append_quoted(&t->arguments, field->enumerators.items[0].name);
	} else if (kind == CONVERT_STRING && field->kind == FIELD_STRING) {
		print_string_of(t, flags, declare_string(t, place));
	} else if ((kind == CONVERT_IPV4 || kind == CONVERT_IPV6) && is_address_size(field->size)) {
		print_network_address(t, place);
	} else if (kind == CONVERT_MAC) {
		out_string(&t->print_fmt, "%pM");
		out_printf(&t->arguments, ", REC->%s", declare(t, "u8", place, field->size, true));
	} else if (kind == CONVERT_HEX_BYTES) {
		print_bytes(t, place);
	} else if (field->extent > 1 || field->kind == FIELD_STRING || !is_word(field)) {
		print_value(t, place);
	} else if (kind == CONVERT_INTEGER) {
		/* libtraceevent does not sign-extend a field, so let %hd and the like do it. */
		print_integer(t, place, flags,
			      field->is_signed && !field->bit_size ?
				      MIN(field->size, conversion->size) :
				      conversion->size,
			      conversion->letter);
	} else if (kind == CONVERT_CHAR) {
		print_string_of(t, flags, declare(t, "char", place, 1, true));
	} else if (kind == CONVERT_SYMBOL) {
		print_symbol(t, place, conversion->letter == 's' ? 's' : 'S');
	} else if (kind == CONVERT_POINTER) {
		print_hex(t, place);
	} else {
		print_scalar(t, place);
	}
}

/* A printf's arguments are the members of the root. */
static bool next_argument(const struct translation *t, struct place *place)
{
	const struct field *root = t->schema->fields.items, *next;

	if (!root)
		return false;
	next = place->field ? place->field + place->field->extent : root + 1;
	if (next >= root + root->extent)
		return false;
	*place = (struct place){ next, next->offset, "arg" };
	return true;
}

/* A width or a precision. */
static void append_amount(struct translation *t, struct out *flags, int amount,
			  struct place *argument)
{
	if (amount >= 0) {
		out_unsigned(flags, amount);
	} else if (amount == FROM_ARGUMENT && next_argument(t, argument)) {
		out_char(flags, '*');
		out_string(&t->arguments, ", ");
		integer_argument(t, *argument);
	}
}

/* The flags + and space are left out: only a recent libtraceevent knows them. */
static void print_conversion(struct translation *t, const struct conversion *conversion,
			     struct place *argument)
{
	AUTO(out_free) struct out flags = {};

	out_printf(&flags, "%s%s%s", conversion->alternate ? "#" : "", conversion->left ? "-" : "",
		   conversion->zero ? "0" : "");
	append_amount(t, &flags, conversion->width, argument);
	out_string(&flags, conversion->precision == NOT_GIVEN ? "" : ".");
	append_amount(t, &flags, conversion->precision, argument);
	if (next_argument(t, argument))
		print_argument(t, *argument, out_text(&flags), conversion);
}

static void print_text(struct translation *t)
{
	struct place argument = {};
	struct conversion conversion;

	for (const char *text = t->schema->print_text; *text && strcmp(text, "\n") != 0;) {
		if (*text != '%') {
			append_literal(&t->print_fmt, text++, 1, true);
			continue;
		}
		text = conversion_parse(text, &conversion);
		if (conversion.kind == CONVERT_PERCENT)
			out_string(&t->print_fmt, "%%");
		else
			print_conversion(t, &conversion, &argument);
	}
}

void synthetic_tracepoint_write(struct out *out, const struct event *event)
{
	struct translation t = { .schema = event->schema };
	const struct field *root = t.schema->fields.items;

	if (!t.schema->fields.count && !t.schema->print_text)
		out_string(&t.print_fmt, "(no type: bpftrace-lite script shows the bytes)");
	else if (t.schema->print_text)
		print_text(&t);
	else if (root->kind == FIELD_STRUCT)
		print_members(&t, (struct place){ root, 0, "" });
	else
		print_value(&t, (struct place){ root, 0, "value" });
	end_literal(&t.print_fmt);

	out_printf(out,
		   "name: %s\nID: %llu\nformat:\n"
		   "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		   "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		   "\tfield:unsigned char common_padding;\toffset:3;\tsize:1;\tsigned:0;\n"
		   "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
		   "%s\nprint fmt: \"%s\"%s\n",
		   claim_name(&t, event_short_name(event)), event->attr.config, out_text(&t.fields),
		   out_text(&t.print_fmt), out_text(&t.arguments));
	out_free(&t.fields);
	out_free(&t.print_fmt);
	out_free(&t.arguments);
	intern_free(&t.names);
}
