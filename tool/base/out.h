/*
 * A growing byte buffer, with number formatting that is fast enough for the path of one record.
 * All zeroes is an empty one. Nothing is written to a file but by out_write().
 */
#pragma once

#include <string.h>

#include "base/types.h"

struct out {
	char *data;
	size_t size, capacity;
};

void out_grow(struct out *out, size_t extra);
void out_free(struct out *out);

/* Room for `extra` more bytes. The caller adds what it used to out->size. */
static inline char *out_reserve(struct out *out, size_t extra)
{
	if (unlikely(out->capacity - out->size <= extra))
		out_grow(out, extra);
	return out->data + out->size;
}

/* memcpy() for what is mostly a few bytes, where its call would cost more than the copy. */
static inline char *copy_short(char *to, const void *data, size_t size)
{
	const char *from = data;

	if (size > 16) {
		memcpy(to, from, size);
	} else if (size >= 8) {
		memcpy(to, from, 8);
		memcpy(to + size - 8, from + size - 8, 8);
	} else if (size >= 4) {
		memcpy(to, from, 4);
		memcpy(to + size - 4, from + size - 4, 4);
	} else if (size) {
		to[0] = from[0];
		to[size / 2] = from[size / 2];
		to[size - 1] = from[size - 1];
	}
	return to + size;
}

static inline void out_bytes(struct out *out, const void *data, size_t size)
{
	if (size)
		memcpy(out_reserve(out, size), data, size);
	out->size += size;
}

static inline void out_short(struct out *out, const void *data, size_t size)
{
	copy_short(out_reserve(out, size), data, size);
	out->size += size;
}

static inline void out_char(struct out *out, char c)
{
	*out_reserve(out, 1) = c;
	out->size++;
}

static inline void out_string(struct out *out, const char *text)
{
	out_bytes(out, text, strlen(text));
}

static inline void out_repeat(struct out *out, char c, size_t count)
{
	memset(out_reserve(out, count), c, count);
	out->size += count;
}

/* Appends the bytes of an lvalue: for wire formats. */
#define out_object(out, object) out_bytes(out, &(object), sizeof(object))

#define EIGHT_ZEROES 0x3030303030303030ULL

/*
 * The eight digits of a number, one in each byte and the first in the lowest. Each step halves
 * every group of digits at once, dividing by a multiplication that is exact in that range.
 */
static inline u64 spread_decimal(u32 value)
{
	const u64 fours = value / 10000 | (u64)(value % 10000) << 32;
	const u64 hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	const u64 twos = hundreds | (fours - hundreds * 100) << 16;
	const u64 tens = twos * 103 >> 10 & 0x000f000f000f000f;

	return tens | (twos - tens * 10) << 8;
}

/* The last `count` of the eight digits of `value`. */
static inline void out_digits(struct out *out, u32 value, u32 count)
{
	const u64 bytes = (spread_decimal(value) + EIGHT_ZEROES) >> 8 * (8 - count);

	memcpy(out_reserve(out, sizeof(bytes)), &bytes, sizeof(bytes));
	out->size += count;
}

void out_unsigned(struct out *out, u64 value);
void out_signed(struct out *out, s64 value);
void out_hex(struct out *out, u64 value); /* lower case, no prefix */

/* Right-aligned in `width` columns, filled with `fill`. */
void out_unsigned_in(struct out *out, u64 value, u32 width, char fill);
void out_hex_in(struct out *out, u64 value, u32 width, char fill);

/* Pads what was appended since out->size was `start` to `width` bytes. */
void out_align_right(struct out *out, size_t start, size_t width);
void out_align_left(struct out *out, size_t start, size_t width);

/* Not for the path of one record. */
PRINTF_LIKE(2) void out_printf(struct out *out, const char *format, ...);

/* The contents with a NUL after them, valid until the next append. */
const char *out_text(struct out *out);

/* Writes everything to `fd` and empties the buffer. Returns -1 with errno set on failure. */
int out_write(struct out *out, int fd);
