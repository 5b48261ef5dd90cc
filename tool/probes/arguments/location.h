/* Where a value is when a breakpoint is hit: a USDT operand, a parameter or a result. */
#pragma once

#include <string.h>

#include "base/types.h"

/* A register is 1 + its word in struct pt_regs, whose order is the kernel's ABI. 0 is none. */
enum {
	X86_R15 = 1,
	X86_R14,
	X86_R13,
	X86_R12,
	X86_BP,
	X86_BX,
	X86_R11,
	X86_R10,
	X86_R9,
	X86_R8,
	X86_AX,
	X86_CX,
	X86_DX,
	X86_SI,
	X86_DI,
	X86_IP = 17,
	X86_SP = 20,

	ARM64_X0 = 1,
	ARM64_SP = ARM64_X0 + 31,
	ARM64_PC,
};

#if defined(__aarch64__)
#define NATIVE_IP ARM64_PC
#else
#define NATIVE_IP X86_IP
#endif

enum location_kind {
	LOCATION_UNKNOWN,
	LOCATION_VALUE,	 /* the sum below is the value */
	LOCATION_MEMORY, /* it is the value's address */
};

/* Bits of location.flags. */
#define LOCATION_SIGNED 0x1
#define LOCATION_HIGH_BYTE 0x2 /* %ah */
#define LOCATION_INDEX_32 0x4
#define LOCATION_INDEX_SIGNED 0x8
#define LOCATION_ADDRESS_32 0x10
#define LOCATION_FS 0x20      /* adds the thread pointer of x86-64 */
#define LOCATION_GS 0x40      /* and that of 32-bit x86 */
#define LOCATION_UNTYPED 0x80 /* its sign is not known */

/* base + (index << scale) + offset, cut to `size` bytes and extended. It has no padding. */
struct location {
	s64 offset;
	u16 kind, flags;
	u8 base, index, scale, size;
};

static inline s16 register_offset(u8 reg)
{
	return (s16)((reg - 1) * sizeof(u64));
}

static inline struct location location_in(u8 reg)
{
	return (struct location){ .kind = LOCATION_VALUE, .base = reg, .size = sizeof(u64) };
}

static inline struct location location_constant(s64 value)
{
	return (struct location){ .kind = LOCATION_VALUE, .offset = value, .size = sizeof(u64) };
}

static inline struct location location_at(u8 base, s64 offset, u8 size)
{
	return (struct location){
		.kind = LOCATION_MEMORY, .base = base, .offset = offset, .size = size
	};
}

static inline bool location_equals(const struct location *a, const struct location *b)
{
	return !memcmp(a, b, sizeof(*a));
}
