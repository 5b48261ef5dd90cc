/*
 * Fast number formatting. Each function writes at `at` and returns the end of the number. They use
 * fixed-size stores, which may overwrite bytes past that end, so the caller must have DIGITS_ROOM
 * bytes plus the width available.
 */
#pragma once

#include <string.h>

#include "base/types.h"

#define DIGITS_ROOM 40

/* The digits of 0 to 999, and the count of leading zeroes. At 4 KiB it stays in the L1 cache. */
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
	const u32 millions = value / 1000000, thousands = value / 1000;

	/* So that neither division waits for the other. */
	at = put_3_digits(put_3_digits(at, millions), thousands - 1000 * millions);
	return put_3_digits(at, value - 1000 * thousands);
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
	if (likely(value < 1000))
		return put_below_thousand(at, value);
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
