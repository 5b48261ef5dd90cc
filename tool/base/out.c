#include "base/out.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"

#define PAIRS(tens) \
	tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static const char digit_pairs[] = PAIRS("0") PAIRS("1") PAIRS("2") PAIRS("3") PAIRS("4") PAIRS("5")
	PAIRS("6") PAIRS("7") PAIRS("8") PAIRS("9");

void out_grow(struct out *out, size_t extra)
{
	out->capacity = MAX(out->capacity * 2, out->size + extra + 64);
	out->data = xreallocarray(out->data, out->capacity, 1);
}

void out_free(struct out *out)
{
	free(out->data);
	*out = (struct out){};
}

static u32 decimal_digits(u64 value)
{
	static const u64 powers[] = { 0,    1e1,  1e2,	1e3,  1e4,  1e5,  1e6,	1e7,  1e8,  1e9,
				      1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19 };
	/* 1233 / 4096 is just below log10(2). */
	const u32 estimate = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;

	return estimate + (value >= powers[estimate]);
}

/* Appends the fill and room for the digits, and returns the end of that room. */
static inline char *make_room(struct out *out, u32 digits, u32 width, char fill)
{
	const u32 total = MAX(digits, width);
	char *start = out_reserve(out, total + 16);

	/* A fixed size becomes one store. */
	if (total - digits > 16)
		memset(start, fill, total - digits);
	else
		memset(start, fill, 16);
	out->size += total;
	return start + total;
}

void out_unsigned_in(struct out *out, u64 value, u32 width, char fill)
{
	char *at = make_room(out, decimal_digits(value), width, fill);

	for (; value >= 100; value /= 100) {
		at -= 2;
		memcpy(at, &digit_pairs[value % 100 * 2], 2);
	}
	if (value >= 10)
		memcpy(at - 2, &digit_pairs[value * 2], 2);
	else
		at[-1] = (char)('0' + value);
}

void out_hex_in(struct out *out, u64 value, u32 width, char fill)
{
	char *at = make_room(out, (67 - __builtin_clzll(value | 1)) / 4, width, fill);

	do
		*--at = "0123456789abcdef"[value & 15];
	while (value >>= 4);
}

void out_unsigned(struct out *out, u64 value)
{
	out_unsigned_in(out, value, 0, ' ');
}

void out_signed(struct out *out, s64 value)
{
	if (value < 0)
		out_char(out, '-');
	out_unsigned(out, value < 0 ? -(u64)value : (u64)value);
}

void out_hex(struct out *out, u64 value)
{
	out_hex_in(out, value, 0, ' ');
}

void out_align_right(struct out *out, size_t start, size_t width)
{
	const size_t size = out->size - start;

	if (size >= width)
		return;
	out_reserve(out, width - size);
	memmove(out->data + start + width - size, out->data + start, size);
	memset(out->data + start, ' ', width - size);
	out->size = start + width;
}

void out_align_left(struct out *out, size_t start, size_t width)
{
	if (out->size - start < width)
		out_repeat(out, ' ', width - (out->size - start));
}

void out_printf(struct out *out, const char *format, ...)
{
	for (size_t room = 256;;) {
		char *at = out_reserve(out, room);
		va_list args;
		int size;

		va_start(args, format);
		size = vsnprintf(at, room + 1, format, args);
		va_end(args);
		if (size < 0)
			return;
		if ((size_t)size <= room) {
			out->size += size;
			return;
		}
		room = size;
	}
}

const char *out_text(struct out *out)
{
	*out_reserve(out, 1) = '\0';
	return out->data;
}

int out_write(struct out *out, int fd)
{
	const size_t size = out->size;

	out->size = 0;
	return write_all(fd, out->data, size);
}
