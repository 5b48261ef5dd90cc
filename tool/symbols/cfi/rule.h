/* The rule at an address, which tells where its caller's registers are. */
#pragma once

#include "symbols/cfi/entry.h"

/* By DWARF's numbers: enough for the general registers of x86-64 and arm64. */
#define UNWIND_REGISTERS 32

/* An entry that goes past these has no rules from there on. */
#define CFI_REMEMBERED_MAX 64
#define CFI_EXPRESSION_MAX 255

/* A value: a register or the frame's address (CFA) plus an offset, or else an expression. */
struct cfi_value {
	const u8 *expression; /* in the section */
	u8 length;
	u8 base; /* a register, or CFI_FRAME; UNWIND_REGISTERS for any that we do not follow */
	u8 target;
	bool in_memory; /* the value is an address to load from */
	s64 offset;
};

#define CFI_FRAME UINT8_MAX

struct cfi_rule {
	struct cfi_value frame;
	u8 return_register;
	bool is_outermost;
	bool is_signal; /* its caller was interrupted, and made no call */
	u8 count;
	struct cfi_value saved[]; /* the other registers are unchanged */
};

/* Runs the entry's programs up to the address. NULL if they are faulty. The caller frees it. */
struct cfi_rule *cfi_rule_make(const struct cfi_entry *entry, u64 address);

static inline size_t cfi_rule_size(u32 count)
{
	return sizeof(struct cfi_rule) + count * sizeof(struct cfi_value);
}
