/*
 * libtraceevent knows integers of 1, 2, 4 and 8 bytes, strings, and a few helpers. Everything else
 * is flattened into those, or computed from them by the expressions of the print format.
 */
#include "perfdata/script_format.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/intern.h"
#include "records/schema.h"

/* libtraceevent gets slow with more: longer arrays print as bytes. */
#define ELEMENTS_MAX 256
#define FIELDS_MAX 4096
#define ENUMERATORS_MAX 1024

#define ETHERNET_ADDRESS_SIZE 6

struct translation {
	const struct schema *schema;
	struct out fields, format, arguments;
	struct intern names;
};

/* A field at its place in the payload. */
struct place {
	const struct field *field;
	u32 offset;
	const char *name;
};

static void append_literal(struct out *out, const char *text, size_t size, bool is_format)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '"' || text[i] == '\\')
			out_printf(out, "\\%c", text[i]);
		else if (text[i] == '\n' || text[i] == '\t')
			out_string(out, text[i] == '\n' ? "\\n" : "\\t");
		else if (text[i] == '%' && is_format)
			out_string(out, "%%");
		else
			out_char(out, iscntrl((u8)text[i]) ? '?' : text[i]);
	}
}

/* A name that C would take and that no other field has. */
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

/* Only the bytes that are sent can be read: size 0 means up to the end of the payload. */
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
	if (field->is_signed)
		out_printf(&t->arguments,
			   "(((REC->%s >> %u) & 0x%llx) - ((REC->%s >> %u) & 0x%llx))", name, shift,
			   low_bits(field->bit_size - 1), name, shift,
			   1ULL << (MIN(field->bit_size, 64) - 1));
	else
		out_printf(&t->arguments, "((REC->%s >> %u) & 0x%llx)", name, shift,
			   low_bits(field->bit_size));
}

/* Appends an integer's expression, and returns the length modifier that prints it. */
static const char *integer_argument(struct translation *t, struct place place)
{
	const u32 size = MIN(place.field->size, sizeof(u64));

	if (place.field->bit_size) {
		bits_argument(t, place);
		return "ll";
	}
	out_printf(&t->arguments, "REC->%s",
		   declare_integer(t, place, size, place.field->is_signed));
	return size == 1 ? "hh" : size == 2 ? "h" : size == 4 ? "" : "ll";
}

static void print_bytes(struct translation *t, struct place place)
{
	out_string(&t->format, "%s");
	out_printf(&t->arguments, ", __print_hex(REC->%s, %u)",
		   declare(t, "u8", place, place.field->size, true), place.field->size);
}

static void print_string(struct translation *t, struct place place, const char *flags)
{
	out_printf(&t->format, "%%%ss", flags);
	out_printf(&t->arguments, ", REC->%s", declare_string(t, place));
}

static void print_integer(struct translation *t, struct place place, const char *flags,
			  char conversion)
{
	out_string(&t->arguments, ", ");
	out_printf(&t->format, "%%%s%s%c", flags, integer_argument(t, place), conversion);
}

static void print_symbol(struct translation *t, struct place place, char style)
{
	out_string(&t->arguments, ", ");
	integer_argument(t, place);
	out_printf(&t->format, "%%p%c", style);
}

static void print_network_address(struct translation *t, struct place place)
{
	out_string(&t->format, place.field->size == 4 ? "%pI4" : "%pI6c");
	out_printf(&t->arguments, ", REC->%s", declare(t, "u8", place, place.field->size, true));
}

static void print_port(struct translation *t, struct place place)
{
	const char *name = declare_integer(t, place, sizeof(u16), false);

	out_string(&t->format, "%u");
	out_printf(&t->arguments, ", (((REC->%s & 0xff) << 8) | (REC->%s >> 8))", name, name);
}

static void print_named(struct translation *t, struct place place)
{
	const struct field *field = place.field;
	const u64 mask = !field->bit_size ? low_bits(field->size * 8) : UINT64_MAX;

	out_string(&t->format, "%s");
	out_string(&t->arguments, ", __print_symbolic(");
	integer_argument(t, place);
	if (field->kind == FIELD_BOOL)
		out_string(&t->arguments, ", { 0, \"false\" }, { 1, \"true\" }");
	for (size_t i = 0; i < field->enumerators.count && i < ENUMERATORS_MAX; i++) {
		const struct enumerator *named = &field->enumerators.items[i];

		out_printf(&t->arguments, ", { 0x%llx, \"", named->value & mask);
		append_literal(&t->arguments, named->name, strlen(named->name), false);
		out_string(&t->arguments, "\" }");
	}
	out_char(&t->arguments, ')');
}

static void print_wide_integer(struct translation *t, struct place place)
{
	const char *low = declare_integer(t, place, sizeof(u64), false);

	place.offset += sizeof(u64);
	out_string(&t->format, "0x%llx%016llx");
	out_printf(&t->arguments, ", REC->%s, REC->%s",
		   declare_integer(t, place, sizeof(u64), false), low);
}

static void print_value(struct translation *t, struct place place);

static void print_members(struct translation *t, struct place place)
{
	const struct field *end = place.field + place.field->extent;

	for (const struct field *member = place.field + 1; member < end; member += member->extent) {
		AUTO_FREE char *name =
			xasprintf("%s%s%s", place.name, *place.name ? "_" : "", member->name);

		out_string(&t->format, member == place.field + 1 ? "" : " ");
		append_literal(&t->format, member->name, strlen(member->name), true);
		out_char(&t->format, '=');
		print_value(t, (struct place){ member, place.offset + member->offset, name });
	}
}

static void print_elements(struct translation *t, struct place place)
{
	const struct field *element = place.field + 1;

	out_char(&t->format, '[');
	for (u32 i = 0; i < place.field->count; i++) {
		AUTO_FREE char *name = xasprintf("%s_%u", place.name, i);

		out_string(&t->format, i ? "," : "");
		print_value(t, (struct place){ element, place.offset + i * element->size, name });
	}
	out_char(&t->format, ']');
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
		print_named(t, place);
	} else if (field->display == DISPLAY_HEX || field->kind == FIELD_POINTER ||
		   field->kind == FIELD_FLOAT) {
		out_string(&t->format, "0x");
		print_integer(t, place, "", 'x');
	} else {
		print_integer(t, place, "", field->is_signed ? 'd' : 'u');
	}
}

static void print_value(struct translation *t, struct place place)
{
	const struct field *field = place.field;
	const bool nested = field->kind == FIELD_STRUCT || field->kind == FIELD_ARRAY;

	if (field->display == DISPLAY_ADDRESS && (field->size == 4 || field->size == 16)) {
		print_network_address(t, place);
	} else if (field->kind == FIELD_STRING) {
		print_string(t, place, "");
	} else if (!nested) {
		print_scalar(t, place);
	} else if (field->count > ELEMENTS_MAX || t->names.entries.count > FIELDS_MAX) {
		print_bytes(t, place);
	} else if (field->kind == FIELD_ARRAY) {
		print_elements(t, place);
	} else {
		out_char(&t->format, '{');
		print_members(t, place);
		out_char(&t->format, '}');
	}
}

/* `flags` is what stood between the % and the length modifier; `conversion` is the rest. */
static void print_argument(struct translation *t, struct place place, const char *flags,
			   const char *conversion)
{
	const struct field *field = place.field;

	if (field->kind == FIELD_STRING && *conversion == 's') {
		print_string(t, place, flags);
	} else if (strncmp(conversion, "pI", 2) == 0 && (field->size == 4 || field->size == 16)) {
		print_network_address(t, place);
	} else if (strncmp(conversion, "pM", 2) == 0 && field->size == ETHERNET_ADDRESS_SIZE) {
		out_string(&t->format, "%pM");
		out_printf(&t->arguments, ", REC->%s", declare(t, "u8", place, field->size, true));
	} else if (field->extent > 1 || field->kind == FIELD_STRING || !is_word(field)) {
		print_value(t, place);
	} else if (strchr("diuxXoc", *conversion)) {
		print_integer(t, place, flags, *conversion);
	} else if (*conversion == 'p' && (conversion[1] == 'S' || conversion[1] == 's')) {
		print_symbol(t, place, conversion[1]);
	} else if (*conversion == 'p' && conversion[1] == 'e') {
		print_integer(t, place, flags, 'd');
	} else if (*conversion == 'p') {
		out_string(&t->format, "0x");
		print_integer(t, place, "", 'x');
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

/* Takes what follows a %, and returns the text after the conversion. */
static const char *print_conversion(struct translation *t, const char *text, struct place *argument)
{
	AUTO_FREE char *flags = xstrndup(text, strspn(text, "-+ #0123456789.*"));

	text += strlen(flags);
	text += strspn(text, "hlLqjzt");
	if (!*text)
		return text;
	for (const char *star = strchr(flags, '*'); star; star = strchr(star + 1, '*')) {
		if (!next_argument(t, argument))
			break;
		out_string(&t->arguments, ", ");
		integer_argument(t, *argument);
	}
	if (next_argument(t, argument))
		print_argument(t, *argument, flags, text);

	/* As in the kernel, all letters and digits after %p belong to it. */
	if (*text++ == 'p')
		while (isalnum((u8)*text))
			text++;
	return text;
}

static void print_text(struct translation *t)
{
	AUTO_FREE char *format = xstrdup(t->schema->print_text);
	struct place argument = {};

	if (*format && format[strlen(format) - 1] == '\n')
		format[strlen(format) - 1] = 0;
	for (const char *text = format; *text;) {
		if (*text != '%') {
			append_literal(&t->format, text++, 1, true);
		} else if (text[1] == '%') {
			append_literal(&t->format, text, 1, true);
			text += 2;
		} else {
			text = print_conversion(t, text + 1, &argument);
		}
	}
}

void script_format_text(struct out *out, const struct event *event)
{
	struct translation t = { .schema = event->schema };
	const struct field *root = t.schema->fields.items;

	if (!t.schema->fields.count && !t.schema->print_text)
		out_string(&t.format, "(no type: bpftrace-lite script shows the bytes)");
	else if (t.schema->print_text)
		print_text(&t);
	else if (root->kind == FIELD_STRUCT)
		print_members(&t, (struct place){ root, 0, "" });
	else
		print_value(&t, (struct place){ root, 0, "value" });

	out_printf(out,
		   "name: %s\nID: %llu\nformat:\n"
		   "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		   "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		   "\tfield:unsigned char common_padding;\toffset:3;\tsize:1;\tsigned:0;\n"
		   "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
		   "%s\nprint fmt: \"%s\"%s\n",
		   claim_name(&t, event_short_name(event)), event->attr.config, out_text(&t.fields),
		   out_text(&t.format), out_text(&t.arguments));
	out_free(&t.fields);
	out_free(&t.format);
	out_free(&t.arguments);
	intern_free(&t.names);
}
