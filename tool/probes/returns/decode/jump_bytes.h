/* Where bytes would lead if they were a direct jump or call. It takes no decoder. */
#pragma once

#include <elf.h>

#include "base/containers/cursor.h"

#define LONGEST_JUMP 6

enum jump_kind {
	JUMP_NONE,
	JUMP_ALWAYS,
	JUMP_CONDITIONAL,
	JUMP_CALL,
};

struct jump {
	enum jump_kind kind;
	s64 distance; /* from its first byte */
};

static inline struct jump x86_jump(const u8 *bytes)
{
	if (bytes[0] == 0xe8 || bytes[0] == 0xe9)
		return (struct jump){ bytes[0] == 0xe8 ? JUMP_CALL : JUMP_ALWAYS,
				      5 + (s64)(s32)load_u32(bytes + 1) };
	if (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80)
		return (struct jump){ JUMP_CONDITIONAL, 6 + (s64)(s32)load_u32(bytes + 2) };
	if (bytes[0] == 0xeb)
		return (struct jump){ JUMP_ALWAYS, 2 + (s8)bytes[1] };
	if ((bytes[0] & 0xf0) == 0x70 || (bytes[0] & 0xfc) == 0xe0) /* jcc, loop, jrcxz */
		return (struct jump){ JUMP_CONDITIONAL, 2 + (s8)bytes[1] };
	return (struct jump){};
}

static inline s64 arm64_distance(u32 word, u32 lowest, u32 bits)
{
	return 4 * (s64)((s32)(word << (32 - lowest - bits)) >> (32 - bits));
}

static inline struct jump arm64_jump(u32 word)
{
	if ((word & 0x7c000000) == 0x14000000) /* b, bl */
		return (struct jump){ word >> 31 ? JUMP_CALL : JUMP_ALWAYS,
				      arm64_distance(word, 0, 26) };
	if ((word & 0xff000000) == 0x54000000 ||
	    (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		return (struct jump){ JUMP_CONDITIONAL, arm64_distance(word, 5, 19) };
	if ((word & 0x7e000000) == 0x36000000) /* tbz */
		return (struct jump){ JUMP_CONDITIONAL, arm64_distance(word, 5, 14) };
	return (struct jump){};
}

/* `code` starts with an instruction, and has LONGEST_JUMP bytes from `at` on. */
static inline struct jump jump_at(u16 machine, const u8 *code, size_t at)
{
	if (machine != EM_AARCH64)
		return x86_jump(code + at);
	return at % sizeof(u32) ? (struct jump){} : arm64_jump(load_u32(code + at));
}
