/* A file's call frame information, which tells at each address where its caller's registers are. */
#pragma once

#include <elfutils/libdw.h>

#include "base/containers/table.h"
#include "symbols/elf/file.h"

/* By DWARF's numbers: enough for the general registers of x86-64 and arm64. */
#define UNWIND_REGISTERS 32

/* A value: a register or the frame's address (CFA) plus an offset, or else an expression. */
struct cfi_value {
	const Dwarf_Op *expression;
	u32 length;
	u8 base; /* a register, or CFI_FRAME */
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

/* All zeroes has no information. */
struct cfi {
	struct elf_file file;
	Dwarf_CFI *eh_frame;
	struct table rules; /* by address */
};

/* Takes the file over, reads its .eh_frame and closes its descriptor. */
void cfi_open(struct cfi *cfi, struct elf_file *file);
void cfi_close(struct cfi *cfi);

/* Gives .debug_frame, and what to add to its addresses, for code that .eh_frame does not cover. */
typedef Dwarf_CFI *cfi_fallback(void *context, u64 *bias);

/* NULL if there is none. Valid until the next call. */
const struct cfi_rule *cfi_rule_at(struct cfi *cfi, u64 address, cfi_fallback *fallback,
				   void *context);
