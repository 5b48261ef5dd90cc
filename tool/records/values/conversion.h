/* One conversion of a printf format, such as %-8llu or %pI4. */
#pragma once

#include "base/containers/out.h"

#define CONVERSION_MAX_WIDTH 4096

/* In place of a width or a precision. */
#define NOT_GIVEN (-1)
#define FROM_ARGUMENT (-2)

enum conversion_kind {
	CONVERT_UNKNOWN,
	CONVERT_PERCENT,
	CONVERT_INTEGER,
	CONVERT_CHAR,
	CONVERT_STRING,
	CONVERT_FLOAT,
	CONVERT_POINTER,
	CONVERT_SYMBOL,
	CONVERT_ERRNO,
	CONVERT_IPV4,
	CONVERT_IPV6,
	CONVERT_HEX_BYTES,
	CONVERT_MAC,
	CONVERT_SIZE,
	CONVERT_DURATION,
};

struct conversion {
	enum conversion_kind kind;
	char letter; /* the last, which tells the variants of a kind apart */
	u8 size;     /* of an integer, by the length modifier */
	bool left, plus, space, alternate, zero;
	int width, precision;
};

static inline bool conversion_is_signed(const struct conversion *conversion)
{
	return conversion->letter == 'd' || conversion->letter == 'i';
}

/* Whether it has no more than a width, which may be filled with zeroes. */
static inline bool conversion_is_plain(const struct conversion *conversion)
{
	return conversion->precision == NOT_GIVEN &&
	       !(conversion->left | conversion->plus | conversion->space | conversion->alternate);
}

/* `text` is at the percent sign. Returns what follows the conversion. */
const char *conversion_parse(const char *text, struct conversion *conversion);

/* Prints `value`, cut to the conversion's size, as printf would. */
void conversion_integer(struct out *out, const struct conversion *conversion, u64 value);

/* Pads what was appended since `start`, which counts as `length` columns. */
void conversion_pad(struct out *out, const struct conversion *conversion, size_t start,
		    size_t length);
