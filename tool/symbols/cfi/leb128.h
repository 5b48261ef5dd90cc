/* DWARF's numbers of varying length. One of more than ten bytes fails the cursor. */
#pragma once

#include "base/containers/cursor.h"

static inline u64 cursor_leb128(struct cursor *cursor, bool is_signed)
{
	u64 value = 0;

	for (u32 shift = 0; shift < 64; shift += 7) {
		const u8 byte = cursor_u8(cursor);

		value |= (u64)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		return is_signed && byte & 0x40 ? value | ~0ULL << shift << 7 : value;
	}
	cursor->failed = true;
	return 0;
}

static inline u64 cursor_uleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

/* In two's complement, so that sums and products of hostile numbers merely wrap. */
static inline u64 cursor_sleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, true);
}
