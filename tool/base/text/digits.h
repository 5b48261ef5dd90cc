/*
 * Numbers as text, for the path of one record. Each function writes at `at` and returns the end of
 * what it meant to write. Stores of a fixed size are single instructions, so all may scribble past
 * that end: the caller has DIGITS_ROOM bytes, and the width, to spare.
 */
#pragma once

#include <string.h>

#include "base/types.h"

#define DIGITS_ROOM 40

/* "007", and how many zeroes lead. 4 KiB stay in the first cache, as 10,000 entries would not. */
extern const struct three_digits {
	char text[3];
	u8 zeroes;
} three_digits[1000];

/* These three keep their leading zeroes. */
static inline char *put_3_digits(char *at, u32 value)
{
	memcpy(at, &three_digits[value], sizeof(*three_digits));
	return at + 3;
}

static inline char *put_6_digits(char *at, u32 value)
{
	return put_3_digits(put_3_digits(at, value / 1000), value % 1000);
}

static inline char *put_9_digits(char *at, u32 value)
{
	return put_6_digits(put_3_digits(at, value / 1000000), value % 1000000);
}

static inline char *put_below_thousand(char *at, u32 value)
{
	const u32 zeroes = three_digits[value].zeroes;
	u32 bytes;

	memcpy(&bytes, &three_digits[value], sizeof(bytes));
	bytes >>= 8 * zeroes;
	memcpy(at, &bytes, sizeof(bytes));
	return at + 3 - zeroes;
}

static inline char *put_below_billion(char *at, u32 value)
{
	if (value < 1000)
		return put_below_thousand(at, value);
	if (value < 1000000)
		return put_3_digits(put_below_thousand(at, value / 1000), value % 1000);
	return put_6_digits(put_below_thousand(at, value / 1000000), value % 1000000);
}

char *put_billions(char *at, u64 value);

static inline char *put_unsigned(char *at, u64 value)
{
	return value < 1000000000 ? put_below_billion(at, value) : put_billions(at, value);
}

static inline char *put_signed(char *at, s64 value)
{
	*at = '-';
	return put_unsigned(at + (value < 0), value < 0 ? -(u64)value : (u64)value);
}

/* Right-aligned in `width` columns. Hexadecimal is in lower case, and has no prefix. */
char *put_unsigned_in(char *at, u64 value, u32 width, char fill);
char *put_hex_in(char *at, u64 value, u32 width, char fill);
