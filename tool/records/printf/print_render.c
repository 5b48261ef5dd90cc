#include "records/printf/print_render.h"

#include "base/text/escape.h"
#include "base/text/units.h"
#include "records/values/value.h"

static size_t print_enum(struct out *out, const struct conversion *conversion,
			 const struct field *field, const u8 *at, escaper escape)
{
	const u64 value = scalar_load(field, at);
	const char *name = field_enumerator_name(field, value);
	const size_t start = out->size;

	if (name)
		escape(out, name, strnlen(name, (size_t)conversion->precision));
	else if (field->is_signed)
		out_signed(out, (s64)value);
	else
		out_unsigned(out, value);
	return out->size - start;
}

static size_t print_string(struct out *out, const struct conversion *conversion,
			   const struct field *field, const u8 *at, escaper escape)
{
	const char *text = (const char *)at;
	size_t size = field->size;

	if (field->kind == FIELD_ENUM)
		return print_enum(out, conversion, field, at, escape);
	if (unlikely(string_is_unreadable(at, size))) {
		out_string(out, UNREADABLE_TEXT);
		return strlen(UNREADABLE_TEXT);
	}
	if (field->enumerators.count) {
		text = field->enumerators.items->name;
		size = strlen(text);
	}
	size = strnlen(text, MIN(size, (size_t)conversion->precision));
	escape(out, text, size);
	return size;
}

/* BPF has no floating point, so this is rare enough for printf. */
static void print_float(struct out *out, const struct conversion *conversion, double value)
{
	char format[16], *at = format;

	*at++ = '%';
	at = stpcpy(at, conversion->left ? "-" : conversion->zero ? "0" : "");
	at = stpcpy(at, conversion->plus ? "+" : conversion->space ? " " : "");
	at = stpcpy(at, conversion->alternate ? "#*.*" : "*.*");
	*at++ = conversion->letter;
	*at = '\0';
	out_printf(out, format, MAX(conversion->width, 0), conversion->precision, value);
}

static void print_full_ipv6(struct out *out, const u8 *address)
{
	for (size_t i = 0; i < 16; i += 2) {
		if (i)
			out_char(out, ':');
		out_hex_bytes(out, address + i, 2, 0);
	}
}

/* As in the kernel, the width is the number of bytes. */
static void print_hex_bytes(struct out *out, const struct conversion *conversion,
			    const struct field *field, const u8 *at)
{
	const char letter = conversion->letter;

	out_hex_bytes(out, at, MIN(field->size, (u32)conversion->width),
		      (char)(letter == 'C' ? ':' :
			     letter == 'D' ? '-' :
			     letter == 'N' ? 0 :
					     ' '));
}

static void print_quantity(struct out *out, const struct field *field, u64 value,
			   void (*print)(struct out *out, u64 value))
{
	const bool negative = field->is_signed && (s64)value < 0;

	if (negative)
		out_char(out, '-');
	print(out, negative ? -value : value);
}

static void print_extension(struct out *out, const struct conversion *conversion,
			    const struct field *field, const u8 *at)
{
	switch (conversion->kind) {
	case CONVERT_ERRNO:
		out_errno(out, field->size == sizeof(s32) ? (s32)load_u32(at) :
							    (s64)scalar_load(field, at));
		break;
	case CONVERT_IPV4:
	case CONVERT_IPV6:
		if (conversion->letter == '6')
			print_full_ipv6(out, at);
		else
			out_ip_address(out, at, field->size);
		break;
	case CONVERT_MAC:
		out_hex_bytes(out, at, field->size, ':');
		break;
	case CONVERT_SIZE:
		print_quantity(out, field, scalar_load(field, at), out_size);
		break;
	case CONVERT_DURATION:
		print_quantity(out, field, scalar_load(field, at), out_duration);
		break;
	default:
		out_pointer(out, load_u64(at));
	}
}

static void print_argument(struct out *out, const struct conversion *conversion,
			   const struct field *field, const u8 *at,
			   const struct payload_context *context, escaper escape)
{
	const size_t start = out->size;

	switch (conversion->kind) {
	case CONVERT_INTEGER:
		conversion_integer(out, conversion, scalar_load(field, at));
		return;
	case CONVERT_STRING:
		conversion_pad(out, conversion, start,
			       print_string(out, conversion, field, at, escape));
		return;
	case CONVERT_CHAR:
		escape(out, (const char *)at, 1);
		conversion_pad(out, conversion, start, 1);
		return;
	case CONVERT_FLOAT:
		print_float(out, conversion, scalar_load_float(field, at));
		return;
	case CONVERT_HEX_BYTES:
		print_hex_bytes(out, conversion, field, at);
		return;
	case CONVERT_SYMBOL:
		out_symbol(out, context, load_u64(at), conversion->letter == 'S', escape);
		break;
	default:
		print_extension(out, conversion, field, at);
	}
	conversion_pad(out, conversion, start, out->size - start);
}

static int load_amount(const struct field *field, const u8 *arguments)
{
	const s64 amount = (s64)scalar_load(field, arguments + field->offset);

	return (int)MAX(MIN(amount, CONVERSION_MAX_WIDTH), -CONVERSION_MAX_WIDTH);
}

/* The conversion, with each * replaced by its argument. */
static struct conversion with_amounts(const struct print_piece *piece, const u8 *arguments)
{
	struct conversion conversion = piece->conversion;

	if (piece->width) {
		conversion.width = load_amount(piece->width, arguments);
		conversion.left |= conversion.width < 0;
		conversion.width = conversion.kind == CONVERT_HEX_BYTES ? MAX(conversion.width, 0) :
									  abs(conversion.width);
	}
	if (piece->precision) {
		conversion.precision = load_amount(piece->precision, arguments);
		conversion.precision = MAX(conversion.precision, NOT_GIVEN);
	}
	return conversion;
}

static void fill_hole(struct out *out, const void *hole, const void *context)
{
	const struct value *arguments = context;
	const struct print_piece *piece = hole;
	const struct conversion conversion = with_amounts(piece, arguments->data);

	print_argument(out, &conversion, piece->argument, arguments->data + piece->argument->offset,
		       arguments->context, arguments->json ? escape_json : escape_text);
}

static const struct out *text_of(const struct print_piece *piece, bool json)
{
	return json ? &piece->json : &piece->text;
}

void print_format_make_stencil(const struct print_format *format, bool json,
			       struct stencil *stencil)
{
	stencil->fill = fill_hole;
	if (json)
		stencil_add_text(stencil, "\"", 1);
	vec_for_each(piece, &format->pieces) {
		stencil_add_text(stencil, text_of(piece, json)->data, text_of(piece, json)->size);
		if (piece->argument &&
		    !field_add_to_stencil(stencil, piece->argument, &piece->conversion))
			stencil_add_hole(stencil, piece);
	}
	if (json)
		stencil_add_text(stencil, "\"", 1);
}

void print_format_without_arguments(struct out *out, const struct print_format *format, bool json)
{
	if (json)
		out_char(out, '"');
	vec_for_each(piece, &format->pieces) {
		out_bytes(out, text_of(piece, json)->data, text_of(piece, json)->size);
		if (piece->argument)
			out_string(out, "<not sent>");
	}
	if (json)
		out_char(out, '"');
}
