/*
 * Bounds-checked reading of binary input. A read past the end gives zeroes or NULL and sets
 * `failed`, so that a parser checks once, when it is done.
 */
#pragma once

#include <string.h>

#include "base/types.h"

struct cursor {
	const u8 *at, *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .at = data, .end = size ? (const u8 *)data + size : data };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline const void *cursor_take(struct cursor *cursor, u64 size)
{
	const u8 *start = cursor->at;

	if (unlikely(size > cursor_left(cursor))) {
		cursor->at = cursor->end;
		cursor->failed = true;
		return NULL;
	}
	if (size)
		cursor->at += size;
	return start;
}

static inline const void *cursor_take_array(struct cursor *cursor, u64 count, u64 item_size)
{
	u64 size;

	return cursor_take(cursor, __builtin_mul_overflow(count, item_size, &size) ? ~0ULL : size);
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t size)
{
	const void *from = cursor_take(cursor, size);

	if (likely(from))
		memcpy(to, from, size);
	else
		memset(to, 0, size);
}

/* A string and its NUL; "" if the NUL is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const size_t left = cursor_left(cursor);
	const char *text =
		cursor_take(cursor, left ? strnlen((const char *)cursor->at, left) + 1 : 1);

	return text ? text : "";
}

/* cursor_u8() to cursor_u64(), and load_u8() to load_u64() for memory that may be unaligned. */
#define DEFINE_READERS(type)                                    \
	static inline type cursor_##type(struct cursor *cursor) \
	{                                                       \
		type value;                                     \
		cursor_copy(cursor, &value, sizeof(value));     \
		return value;                                   \
	}                                                       \
	static inline type load_##type(const void *from)        \
	{                                                       \
		type value;                                     \
		memcpy(&value, from, sizeof(value));            \
		return value;                                   \
	}
DEFINE_READERS(u8)
DEFINE_READERS(u16)
DEFINE_READERS(u32)
DEFINE_READERS(u64)
#undef DEFINE_READERS
