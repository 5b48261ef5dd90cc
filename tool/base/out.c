#include "base/out.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"

#define EIGHT_DIGITS 100000000

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "digits are stored lowest byte first");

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

/* As spread_decimal(), but in hexadecimal and already as text. */
static inline u64 spell_hex(u32 value)
{
	u64 digits = value >> 16 | (u64)(value & 0xffff) << 32;

	digits = (digits >> 8 & 0x000000ff000000ff) | (digits & 0x000000ff000000ff) << 16;
	digits = (digits >> 4 & 0x000f000f000f000f) | (digits & 0x000f000f000f000f) << 8;
	return digits + EIGHT_ZEROES +
	       ((digits + 0x0606060606060606) >> 4 & 0x0101010101010101) * ('a' - '9' - 1);
}

/* Appends the fill, `first` without its leading zeroes, and `count` more groups of eight. */
static inline void put_groups(struct out *out, u64 first, const u64 *more, u32 count, u32 width,
			      char fill)
{
	const u32 zeroes = __builtin_ctzll((first ^ EIGHT_ZEROES) | 1ULL << 56) / 8;
	const u32 digits = 8 - zeroes + 8 * count;
	const u32 gap = width > digits ? width - digits : 0;
	char *at = out_reserve(out, gap + 32);

	/* Stores of a fixed size are single instructions, and what spills over is overwritten. */
	if (unlikely(gap > 16))
		memset(at, fill, gap);
	else
		memset(at, fill, 16);
	first >>= 8 * zeroes;
	memcpy(at + gap, &first, 8);
	for (u32 i = 0; i < count; i++)
		memcpy(at + gap + 8 - zeroes + 8 * i, &more[i], 8);
	out->size += gap + digits;
}

static inline u64 spell_decimal(u64 value)
{
	return spread_decimal(value % EIGHT_DIGITS) + EIGHT_ZEROES;
}

static inline __attribute__((always_inline)) void put_decimal(struct out *out, u64 value, u32 width,
							      char fill)
{
	const u64 upper = value / EIGHT_DIGITS;

	if (value < 10)
		put_groups(out, value << 56 | EIGHT_ZEROES, NULL, 0, width, fill);
	else if (!upper)
		put_groups(out, spell_decimal(value), NULL, 0, width, fill);
	else if (upper < EIGHT_DIGITS)
		put_groups(out, spell_decimal(upper), (u64[]){ spell_decimal(value) }, 1, width,
			   fill);
	else
		put_groups(out, spell_decimal(upper / EIGHT_DIGITS),
			   (u64[]){ spell_decimal(upper), spell_decimal(value) }, 2, width, fill);
}

void out_unsigned_in(struct out *out, u64 value, u32 width, char fill)
{
	put_decimal(out, value, width, fill);
}

void out_hex_in(struct out *out, u64 value, u32 width, char fill)
{
	if (value >> 32)
		put_groups(out, spell_hex(value >> 32), (u64[]){ spell_hex(value) }, 1, width,
			   fill);
	else
		put_groups(out, spell_hex(value), NULL, 0, width, fill);
}

void out_unsigned(struct out *out, u64 value)
{
	put_decimal(out, value, 0, ' ');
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
