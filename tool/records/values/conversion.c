#include "records/values/conversion.h"

#include <ctype.h>

/* What may follow %p. The longer of two that start alike comes first. */
static const struct {
	const char *suffix;
	enum conversion_kind kind;
} extensions[] = {
	{ "S", CONVERT_SYMBOL },     { "s", CONVERT_SYMBOL },	  { "e", CONVERT_ERRNO },
	{ "I4", CONVERT_IPV4 },	     { "I6c", CONVERT_IPV6 },	  { "I6", CONVERT_IPV6 },
	{ "hC", CONVERT_HEX_BYTES }, { "hD", CONVERT_HEX_BYTES }, { "hN", CONVERT_HEX_BYTES },
	{ "h", CONVERT_HEX_BYTES },  { "M", CONVERT_MAC },	  { "Z", CONVERT_SIZE },
	{ "T", CONVERT_DURATION },   { "x", CONVERT_POINTER },	  { "", CONVERT_POINTER },
};

static const char *parse_flags(const char *text, struct conversion *conversion)
{
	for (; *text && strchr("-+ #0", *text); text++) {
		conversion->left |= *text == '-';
		conversion->plus |= *text == '+';
		conversion->space |= *text == ' ';
		conversion->alternate |= *text == '#';
		conversion->zero |= *text == '0';
	}
	return text;
}

/* Saturates, so that a huge width is still refused later. */
static const char *parse_amount(const char *text, int *amount)
{
	if (*text == '*') {
		*amount = FROM_ARGUMENT;
		return text + 1;
	}
	if (isdigit((u8)*text))
		*amount = 0;
	for (; isdigit((u8)*text); text++)
		*amount = MIN(*amount * 10 + (*text - '0'), CONVERSION_MAX_WIDTH + 1);
	return text;
}

static const char *parse_length(const char *text, u8 *size)
{
	const bool doubled = (*text == 'h' || *text == 'l') && text[1] == *text;

	if (*text == 'h')
		*size = doubled ? sizeof(char) : sizeof(short);
	else if (*text && strchr("lLzjt", *text))
		*size = sizeof(u64);
	else
		return text;
	return text + 1 + doubled;
}

static const char *parse_extension(const char *text, struct conversion *conversion)
{
	size_t i = 0;

	while (strncmp(text, extensions[i].suffix, strlen(extensions[i].suffix)) != 0)
		i++;
	text += strlen(extensions[i].suffix);
	conversion->kind = isalnum((u8)*text) ? CONVERT_UNKNOWN : extensions[i].kind;
	conversion->letter = text[-1];
	while (isalnum((u8)*text))
		text++;
	return text;
}

const char *conversion_parse(const char *text, struct conversion *conversion)
{
	char letter;

	*conversion = (struct conversion){ .size = 4, .width = NOT_GIVEN, .precision = NOT_GIVEN };
	text = parse_amount(parse_flags(text + 1, conversion), &conversion->width);
	if (*text == '.') {
		conversion->precision = 0;
		text = parse_amount(text + 1, &conversion->precision);
	}
	text = parse_length(text, &conversion->size);
	letter = conversion->letter = *text;
	if (!letter)
		return text;
	if (letter == 'p')
		return parse_extension(text + 1, conversion);
	if (strchr("diuxXo", letter))
		conversion->kind = CONVERT_INTEGER;
	else if (strchr("fFeEgG", letter))
		conversion->kind = CONVERT_FLOAT;
	else if (letter == 'c')
		conversion->kind = CONVERT_CHAR;
	else if (letter == 's')
		conversion->kind = CONVERT_STRING;
	else if (letter == '%')
		conversion->kind = CONVERT_PERCENT;
	return text + 1;
}

void conversion_pad(struct out *out, const struct conversion *conversion, size_t start,
		    size_t length)
{
	if (conversion->width > 0 && (size_t)conversion->width > length)
		(conversion->left ? out_align_left : out_align_right)(
			out, start, out->size - start + conversion->width - length);
}

/* Writes backwards from `end`, and returns the first digit. Zero has none. */
static char *digits_of(u64 value, char letter, char *end)
{
	const char *digits = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";

	if (letter == 'x' || letter == 'X')
		for (; value; value >>= 4)
			*--end = digits[value & 0xf];
	else if (letter == 'o')
		for (; value; value >>= 3)
			*--end = digits[value & 7];
	else
		for (; value; value /= 10)
			*--end = digits[value % 10];
	return end;
}

static void print_decorated(struct out *out, const struct conversion *conversion, u64 magnitude,
			    const char *sign)
{
	const char letter = conversion->letter;
	const size_t start = out->size;
	char buffer[24], *end = buffer + sizeof(buffer);
	const char *digits = digits_of(magnitude, letter, end);
	const int count = (int)(end - digits);
	int zeroes = (conversion->precision < 0 ? 1 : conversion->precision) - count;

	out_string(out, sign);
	if (conversion->alternate && magnitude && tolower(letter) == 'x')
		out_string(out, letter == 'x' ? "0x" : "0X");
	if (conversion->alternate && letter == 'o')
		zeroes = MAX(zeroes, 1);
	if (conversion->zero && !conversion->left && conversion->precision < 0)
		zeroes = MAX(zeroes, conversion->width - (int)(out->size - start) - count);
	out_repeat(out, '0', MAX(zeroes, 0));
	out_bytes(out, digits, count);
	conversion_pad(out, conversion, start, out->size - start);
}

void conversion_integer(struct out *out, const struct conversion *conversion, u64 value)
{
	const bool is_signed = conversion_is_signed(conversion);
	const bool plain = conversion_is_plain(conversion);
	const u32 width = MAX(conversion->width, 0);
	const char fill = conversion->zero ? '0' : ' ';
	const u32 spare = 64 - conversion->size * 8;
	const s64 extended = (s64)(value << spare) >> spare;

	value = value << spare >> spare;
	if (plain && conversion->letter == 'x')
		out_hex_in(out, value, width, fill);
	else if (plain && (is_signed ? extended >= 0 : conversion->letter == 'u'))
		out_unsigned_in(out, value, width, fill);
	else if (plain && is_signed && !width)
		out_signed(out, extended);
	else if (is_signed && extended < 0)
		print_decorated(out, conversion, -(u64)extended, "-");
	else if (is_signed && (conversion->plus || conversion->space))
		print_decorated(out, conversion, value, conversion->plus ? "+" : " ");
	else
		print_decorated(out, conversion, value, "");
}
