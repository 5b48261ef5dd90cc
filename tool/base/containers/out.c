#include "base/containers/out.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text/digits.h"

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

void out_unsigned_in(struct out *out, u64 value, u32 width, char fill)
{
	out_advance(out,
		    put_unsigned_in(out_reserve(out, width + DIGITS_ROOM), value, width, fill));
}

void out_hex_in(struct out *out, u64 value, u32 width, char fill)
{
	out_advance(out, put_hex_in(out_reserve(out, width + DIGITS_ROOM), value, width, fill));
}

void out_unsigned(struct out *out, u64 value)
{
	out_advance(out, put_unsigned(out_reserve(out, DIGITS_ROOM), value));
}

void out_signed(struct out *out, s64 value)
{
	out_advance(out, put_signed(out_reserve(out, DIGITS_ROOM), value));
}

void out_hex(struct out *out, u64 value)
{
	out_hex_in(out, value, 0, ' ');
}

void out_hex_bytes(struct out *out, const u8 *bytes, size_t size, char separator)
{
	static const char digits[] = "0123456789abcdef";
	char *at = out_reserve(out, 3 * size);

	for (size_t i = 0; i < size; i++) {
		if (i && separator)
			*at++ = separator;
		*at++ = digits[bytes[i] >> 4];
		*at++ = digits[bytes[i] & 0xf];
	}
	out->size = at - out->data;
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

void out_vprintf(struct out *out, const char *format, va_list args)
{
	for (size_t room = 256;;) {
		char *at = out_reserve(out, room);
		va_list copy;
		int size;

		va_copy(copy, args);
		size = vsnprintf(at, room + 1, format, copy);
		va_end(copy);
		if (size < 0)
			return;
		if ((size_t)size <= room) {
			out->size += size;
			return;
		}
		room = size;
	}
}

void out_printf(struct out *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	out_vprintf(out, format, args);
	va_end(args);
}

const char *out_text(struct out *out)
{
	*out_reserve(out, 1) = '\0';
	return out->data;
}

int write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t wrote = write(fd, (const char *)data + done, size - done);

		if (wrote >= 0)
			done += wrote;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -1;
	}
	return 0;
}

int out_write(struct out *out, int fd)
{
	const size_t size = out->size;

	out->size = 0;
	return write_all(fd, out->data, size);
}
