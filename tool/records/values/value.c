#include "records/values/value.h"

#include <math.h>
#include <sys/socket.h>

#include "base/text/escape.h"
#include "base/text/units.h"

struct printer {
	struct out *out;
	const struct payload_context *context;
	const u8 *data;
	size_t size;
	const struct field *duration, *family;
	u64 duration_scale;
	const struct field *open_ended; /* a flexible array, which takes whatever follows */
	bool json;
};

static inline void quote(const struct printer *printer)
{
	if (printer->json)
		out_char(printer->out, '"');
}

static inline escaper escaper_of(const struct printer *printer)
{
	return printer->json ? escape_json : escape_text;
}

static void print_label(struct out *out, const char *name, bool first, bool json)
{
	if (!first)
		out_char(out, json ? ',' : ' ');
	if (json)
		out_char(out, '"');
	out_string(out, name);
	if (json)
		out_char(out, '"');
	out_char(out, json ? ':' : '=');
}

static void print_bytes(const struct printer *printer, const u8 *at, size_t size)
{
	quote(printer);
	out_hex_bytes(printer->out, at, size, 0);
	quote(printer);
}

/* Text has a space between the strings; JSON keeps the NUL. */
static void print_strings(const struct printer *printer, const char *text, size_t size)
{
	while (size && !text[size - 1])
		size--;
	for (const char *end; size && (end = memchr(text, 0, size)); text = end + 1) {
		escaper_of(printer)(printer->out, text, end - text);
		out_string(printer->out, printer->json ? "\\u0000" : " ");
		size -= end + 1 - text;
	}
	escaper_of(printer)(printer->out, text, size);
}

/* If the script sent only part of the array, ending in a NUL, print all of it, past inner NULs. */
static void print_string(const struct printer *printer, const struct field *field, const u8 *at,
			 size_t size)
{
	const char *text = (const char *)at;

	if (unlikely(string_is_unreadable(at, size))) {
		out_string(printer->out, printer->json ? "null" : UNREADABLE_TEXT);
		return;
	}
	quote(printer);
	if (field->display == DISPLAY_STRINGS || (size != field->size && size && !text[size - 1]))
		print_strings(printer, text, size);
	else
		escaper_of(printer)(printer->out, text, strnlen(text, size));
	quote(printer);
}

static inline void print_integer(struct out *out, const struct field *field, const u8 *at)
{
	if (unlikely(field->size > sizeof(u64)))
		out_integer128(out, scalar_load_wide(field, at), field->is_signed);
	else if (field->is_signed)
		out_signed(out, (s64)scalar_load(field, at));
	else
		out_unsigned(out, scalar_load(field, at));
}

static void print_enum(const struct printer *printer, const struct field *field, const u8 *at)
{
	const char *name = field_enumerator_name(field, scalar_load(field, at));

	if (!name) {
		print_integer(printer->out, field, at);
		return;
	}
	quote(printer);
	escaper_of(printer)(printer->out, name, strlen(name));
	quote(printer);
}

/* BPF has no floating point, so this is rare enough for printf. */
static void print_float(const struct printer *printer, const struct field *field, const u8 *at)
{
	const double value = scalar_load_float(field, at);

	if (printer->json && !isfinite(value))
		out_string(printer->out, "null");
	else
		out_printf(printer->out, "%.*g", field->size == sizeof(float) ? 9 : 17, value);
}

static void print_hex(struct out *out, struct field field, const u8 *at)
{
	u128 value;

	field.is_signed = false;
	value = scalar_load_wide(&field, at);
	out_pointer(out, value >> 64 ?: value);
	if (value >> 64)
		out_hex_in(out, value, 16, '0');
}

/* Displays that only affect text output. JSON has the plain number. */
static void print_number_for_people(const struct printer *printer, const struct field *field,
				    const u8 *at)
{
	struct out *out = printer->out;
	u64 value = scalar_load(field, at);

	if (field->display == DISPLAY_HEX) {
		print_hex(out, *field, at);
		return;
	}
	if (field->display == DISPLAY_ERRNO) {
		struct field as_signed = *field;

		as_signed.is_signed = true;
		out_errno(out, (s64)scalar_load(&as_signed, at));
		return;
	}
	if (field->is_signed && (s64)value < 0) {
		out_char(out, '-');
		value = -value;
	}
	if (field->display == DISPLAY_BYTES)
		out_size(out, value);
	else if (field == printer->duration &&
		 __builtin_mul_overflow(value, printer->duration_scale, &value))
		out_duration(out, UINT64_MAX);
	else
		out_duration(out, value);
}

static bool holds_ipv4(const struct printer *printer)
{
	const struct field *family = printer->family;

	return family && family->offset + family->size <= printer->size &&
	       scalar_load(family, printer->data + family->offset) == AF_INET;
}

/* False if the field is to be printed plainly after all. */
static bool print_displayed(const struct printer *printer, const struct field *field, const u8 *at,
			    size_t size)
{
	const struct payload_context *context = printer->context;

	if (field->display == DISPLAY_HEX && field->kind >= FIELD_STRING) {
		print_bytes(printer, at, size);
		return true;
	}
	if (field->display == DISPLAY_STRING || field->display == DISPLAY_STRINGS) {
		print_string(printer, field, at, size);
		return true;
	}
	if (size != field->size)
		return false;
	switch (field->display) {
	case DISPLAY_STACK:
		if (!context || !context->stack)
			return false;
		context->stack(context, printer->out, at, size, printer->json);
		return true;
	case DISPLAY_SYMBOL:
		quote(printer);
		out_symbol(printer->out, context, scalar_load(field, at), true,
			   escaper_of(printer));
		quote(printer);
		return true;
	case DISPLAY_ADDRESS:
		quote(printer);
		out_ip_address(printer->out, at, holds_ipv4(printer) ? sizeof(u32) : size);
		quote(printer);
		return true;
	case DISPLAY_PORT:
		out_unsigned(printer->out, at[0] << 8 | at[1]);
		return true;
	default:
		if (!printer->json)
			print_number_for_people(printer, field, at);
		return !printer->json;
	}
}

static inline bool was_sent(const struct printer *printer, const struct field *field, size_t offset)
{
	return offset + field->size <= printer->size ||
	       (field->kind >= FIELD_STRING && offset < printer->size);
}

static void print_value(const struct printer *printer, const struct field *field, size_t offset);

/* JSON has a span's duration beside its fields. */
static bool is_left_out_of_json(const struct field *member, const struct field *duration)
{
	return member == duration && !strcmp(member->name, "duration");
}

/* Returns whether it printed any. */
/* NOLINTNEXTLINE(misc-no-recursion): a schema's depth is bounded. */
static bool print_members(const struct printer *printer, const struct field *parent, size_t base)
{
	bool first = true;

	for_each_member(member, parent) {
		const bool sent = was_sent(printer, member, base + member->offset);

		if (printer->json ? is_left_out_of_json(member, printer->duration) : !sent)
			continue;
		print_label(printer->out, member->name, first, printer->json);
		first = false;
		if (sent)
			print_value(printer, member, base + member->offset);
		else
			out_string(printer->out, "null");
	}
	return !first;
}

/* NOLINTNEXTLINE(misc-no-recursion): a schema's depth is bounded. */
static void print_elements(const struct printer *printer, const struct field *element, size_t base,
			   size_t size)
{
	out_char(printer->out, '[');
	for (size_t at = 0; element->size && at < size && was_sent(printer, element, base + at);
	     at += element->size) {
		if (at)
			out_char(printer->out, ',');
		print_value(printer, element, base + at);
	}
	out_char(printer->out, ']');
}

/* The field was sent, at least in part. */
/* NOLINTNEXTLINE(misc-no-recursion): a schema's depth is bounded. */
static void print_value(const struct printer *printer, const struct field *field, size_t offset)
{
	const size_t left = printer->size - offset;
	const size_t size = field == printer->open_ended ? left : MIN(left, field->size);
	const u8 *at = printer->data + offset;
	struct out *out = printer->out;

	if (field->display != DISPLAY_PLAIN && print_displayed(printer, field, at, size))
		return;
	switch (field->kind) {
	case FIELD_INTEGER:
		print_integer(out, field, at);
		break;
	case FIELD_BOOL:
		out_string(out, scalar_load(field, at) ? "true" : "false");
		break;
	case FIELD_ENUM:
		print_enum(printer, field, at);
		break;
	case FIELD_FLOAT:
		print_float(printer, field, at);
		break;
	case FIELD_POINTER:
		quote(printer);
		out_pointer(out, scalar_load(field, at));
		quote(printer);
		break;
	case FIELD_STRING:
		print_string(printer, field, at, size);
		break;
	case FIELD_STRUCT:
		out_char(out, '{');
		print_members(printer, field, offset);
		out_char(out, '}');
		break;
	case FIELD_ARRAY:
		print_elements(printer, field + 1, offset, size);
		break;
	}
}

static const struct field *flexible_member(const struct field *root)
{
	const struct field *last = NULL;

	for_each_member(member, root)
		last = member;
	return last && !last->size && last->kind != FIELD_STRUCT ? last : NULL;
}

static bool has_members(const struct field *root)
{
	return root->kind == FIELD_STRUCT && root->display == DISPLAY_PLAIN;
}

static bool add_plain_integer(struct stencil *stencil, const struct field *field)
{
	const struct conversion decimal = { CONVERT_INTEGER, field->is_signed ? 'd' : 'u',
					    sizeof(u64), .precision = NOT_GIVEN };

	return field->kind == FIELD_INTEGER && field->display == DISPLAY_PLAIN &&
	       field_add_to_stencil(stencil, field, &decimal);
}

static struct printer printer_of(struct out *out, const struct value *value)
{
	const struct value_type *type = value->type;
	struct printer printer = { out, value->context, value->data, value->size,
				   .json = value->json };

	if (type->root && has_members(type->root)) {
		printer.duration = type->duration;
		printer.family = type->family;
		printer.duration_scale = type->duration_scale;
	}
	return printer;
}

static void fill_hole(struct out *out, const void *hole, const void *value)
{
	const struct printer printer = printer_of(out, value);
	const struct field *member = hole;

	print_value(&printer, member, member->offset);
}

bool value_make_stencil(const struct value_type *type, bool json, struct stencil *stencil)
{
	const struct field *root = type->root;
	struct out label = {};
	bool first = true;

	if (!root || !has_members(root) || !root->size || flexible_member(root))
		return false;
	stencil->fill = fill_hole;
	if (json)
		stencil_add_text(stencil, "{", 1);
	for_each_member(member, root) {
		if (json && is_left_out_of_json(member, type->duration))
			continue;
		label.size = 0;
		print_label(&label, member->name, first, json);
		first = false;
		stencil_add_text(stencil, label.data, label.size);
		if (!add_plain_integer(stencil, member))
			stencil_add_hole(stencil, member);
	}
	if (json)
		stencil_add_text(stencil, "}", 1);
	out_free(&label);
	return true;
}

void value_print_fields(struct out *out, const struct value *value)
{
	const struct field *root = value->type->root;
	struct printer printer = printer_of(out, value);
	const size_t size = value->size;
	size_t known = 0;
	bool any = false;

	if (printer.json)
		out_char(out, '{');
	if (root && has_members(root)) {
		printer.open_ended = size > root->size ? flexible_member(root) : NULL;
		any = print_members(&printer, root, 0);
		known = printer.open_ended ? size : root->size;
	} else if (root && was_sent(&printer, root, 0)) {
		print_label(out, "value", true, printer.json);
		print_value(&printer, root, 0);
		any = true;
		known = root->size;
	}
	if (known ? size >= known + VALUE_PADDING_LIMIT : size > 0) {
		print_label(out, "raw", !any, printer.json);
		print_bytes(&printer, printer.data + known, size - known);
	}
	if (printer.json)
		out_char(out, '}');
}

void value_print_member(struct out *out, const struct field *member, const struct value *value)
{
	const struct printer printer = { out, value->context, value->data, value->size,
					 .json = value->json };

	if (!was_sent(&printer, member, 0))
		return;
	out_string(out, value->json ? "{" : "");
	print_label(out, member->name, true, value->json);
	print_value(&printer, member, 0);
	out_string(out, value->json ? "}" : "");
}

void value_print_bare(struct out *out, const struct value *value)
{
	const struct field *root = value->type->root;
	const struct printer printer = { out,
					 value->context,
					 value->data,
					 value->size,
					 .family = value->type->family,
					 .json = value->json };

	if (!root || !was_sent(&printer, root, 0))
		print_bytes(&printer, value->data, value->size);
	else if (!value->json && has_members(root))
		print_members(&printer, root, 0);
	else
		print_value(&printer, root, 0);
}
