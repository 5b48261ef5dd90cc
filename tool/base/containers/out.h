/*
 * A growing byte buffer, with number formatting that is fast enough to use for every record.
 * A zeroed struct is an empty buffer.
 */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/types.h"

struct out {
	char *data;
	size_t size, capacity;
};

void out_grow(struct out *out, size_t extra);
void out_free(struct out *out);

/* Room for `extra` more bytes. The caller then moves out->size past what it used. */
static inline char *out_reserve(struct out *out, size_t extra)
{
	if (unlikely(out->capacity - out->size <= extra))
		out_grow(out, extra);
	return out->data + out->size;
}

/* Commits the bytes written into the reserved room, up to `end`. */
static inline void out_advance(struct out *out, const char *end)
{
	out->size = end - out->data;
}

static inline void out_bytes(struct out *out, const void *data, size_t size)
{
	if (size)
		memcpy(out_reserve(out, size), data, size);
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

void out_unsigned(struct out *out, u64 value);
void out_signed(struct out *out, s64 value);
void out_hex(struct out *out, u64 value); /* lower case, no prefix */

/* Right-aligned in `width` columns, filled with `fill`. */
void out_unsigned_in(struct out *out, u64 value, u32 width, char fill);
void out_hex_in(struct out *out, u64 value, u32 width, char fill);

/* Two digits for each byte. `separator` is 0 for none. */
void out_hex_bytes(struct out *out, const u8 *bytes, size_t size, char separator);

/* Pads what was appended since out->size was `start` to `width` bytes. */
void out_align_right(struct out *out, size_t start, size_t width);
void out_align_left(struct out *out, size_t start, size_t width);

/* Too slow to use for every record. */
PRINTF_LIKE(2) void out_printf(struct out *out, const char *format, ...);
void out_vprintf(struct out *out, const char *format, va_list args);

/* The contents with a NUL after them, valid until the next append. */
const char *out_text(struct out *out);

/* These retry short writes, and return -1 with errno set. out_write() empties the buffer. */
int write_all(int fd, const void *data, size_t size);
int out_write(struct out *out, int fd);
