/* A thread's user registers as the kernel saves them: the words at the start of struct pt_regs. */
#pragma once

#include <asm/perf_regs.h>

#include "base/containers/cursor.h"

/* They need not be aligned. */
static inline u64 saved_word(const void *saved, u32 index)
{
	return load_u64((const u8 *)saved + index * sizeof(u64));
}

#if defined(__x86_64__)
#define USER32_CS 0x23

/* By perf's number. The kernel does not save four of the segment registers. */
static inline u64 saved_register(const void *saved, u32 number)
{
	static const u8 words[PERF_REG_X86_64_MAX] = {
		10, 5, 11, 12, 13, 14, 4, 19, 16, 18, 17, 20, [PERF_REG_X86_R8] = 9,
		8,  7, 6,  3,  2,  1,  0
	};

	return number < ARRAY_SIZE(words) ? saved_word(saved, words[number]) : 0;
}

static inline bool saved_registers_are_32_bit(const void *saved)
{
	return (u16)saved_register(saved, PERF_REG_X86_CS) == USER32_CS;
}
#else
#define STATE_WORD 33
#define STATE_32_BIT 0x10

static inline u64 saved_register(const void *saved, u32 number)
{
	return number < STATE_WORD ? saved_word(saved, number) : 0;
}

static inline bool saved_registers_are_32_bit(const void *saved)
{
	return saved_word(saved, STATE_WORD) & STATE_32_BIT;
}
#endif
