#include "base/text/digits.h"

#define BILLION 1000000000

typedef s8 byte_vector __attribute__((vector_size(16)));
typedef u64 word_vector __attribute__((vector_size(16)));

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "digits are stored lowest byte first");

/* clang-format off */
#define ONE(a, b, c) { { '0' + (a), '0' + (b), '0' + (c) }, !(a) + !((a) | (b)) }
#define TEN(a, b) ONE(a, b, 0), ONE(a, b, 1), ONE(a, b, 2), ONE(a, b, 3), ONE(a, b, 4), \
		  ONE(a, b, 5), ONE(a, b, 6), ONE(a, b, 7), ONE(a, b, 8), ONE(a, b, 9)
#define HUNDRED(a) TEN(a, 0), TEN(a, 1), TEN(a, 2), TEN(a, 3), TEN(a, 4), \
		   TEN(a, 5), TEN(a, 6), TEN(a, 7), TEN(a, 8), TEN(a, 9)
/* clang-format on */

const struct three_digits three_digits[1000] = {
	HUNDRED(0), HUNDRED(1), HUNDRED(2), HUNDRED(3), HUNDRED(4),
	HUNDRED(5), HUNDRED(6), HUNDRED(7), HUNDRED(8), HUNDRED(9),
};

char *put_billions(char *at, u64 value)
{
	const u64 billions = value / BILLION;

	if (billions < BILLION)
		at = put_below_billion(at, billions);
	else
		at = put_9_digits(put_below_thousand(at, billions / BILLION), billions % BILLION);
	return put_9_digits(at, value % BILLION);
}

static inline char *put_fill(char *at, u32 digits, u32 width, char fill)
{
	if (width <= digits)
		return at;
	if (unlikely(width > 16))
		memset(at, fill, width);
	else
		memset(at, fill, 16);
	return at + width - digits;
}

static inline u32 count_digits(u64 value)
{
	u32 count = 3;

	for (; value >= 1000; value /= 1000)
		count += 3;
	return count - three_digits[value].zeroes;
}

char *put_unsigned_in(char *at, u64 value, u32 width, char fill)
{
	return put_unsigned(put_fill(at, count_digits(value), width, fill), value);
}

/* Writes the last `count` of sixteen hex digits, converting all at once in a vector. */
static inline char *put_hex_digits(char *at, u64 value, u32 count)
{
	const word_vector bytes = { __builtin_bswap64(value << 4 * (16 - count)) };
	byte_vector digits =
		0xf & __builtin_shufflevector((byte_vector)(bytes >> 4), (byte_vector)bytes, 0, 16,
					      1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);

	digits += '0' + ((digits > 9) & ('a' - '9' - 1));
	memcpy(at, &digits, sizeof(digits));
	return at + count;
}

char *put_hex_in(char *at, u64 value, u32 width, char fill)
{
	const u32 count = (67 - __builtin_clzll(value | 1)) / 4;

	if (fill == '0' && width <= 16)
		return put_hex_digits(at, value, MAX(count, width));
	return put_hex_digits(put_fill(at, count, width, fill), value, count);
}
