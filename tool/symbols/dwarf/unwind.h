/* Walking a copy of a user stack, one frame at a time. */
#pragma once

#include "records/stream/record.h"
#include "symbols/dwarf/cfi.h"

struct unwind_arch;

struct unwind {
	const struct unwind_arch *arch;
	u64 pc;
	bool after_call; /* pc is a return address: the instruction before it is the frame's own */
	u32 known;	 /* a bit for each register */
	u64 registers[UNWIND_REGISTERS];
	const u8 *stack;
	u64 stack_start, stack_size;
};

/* By the name that uname gives it; NULL for one that we cannot unwind. */
const struct unwind_arch *unwind_arch_named(const char *name);

/* Fails if the sample has no user stack pointer or program counter. */
bool unwind_start(struct unwind *unwind, const struct unwind_arch *arch,
		  const struct record *sample);

/* These move to the caller, or fail at the end of the stack or of the copy. */
bool unwind_by_rule(struct unwind *unwind, const struct cfi_rule *rule);
bool unwind_by_frame_pointer(struct unwind *unwind);
bool unwind_from_entry(struct unwind *unwind); /* at a function's first instruction */

/* Whether the frame pointer is already this function's own, so that its chain has the caller. */
bool unwind_has_own_frame(const struct unwind *unwind, const struct cfi_rule *rule);

u64 unwind_frame_pointer(const struct unwind *unwind); /* 0 if unknown */
bool unwind_load(const struct unwind *unwind, u64 address, u64 *value);
bool unwind_register(const struct unwind *unwind, u64 number, u64 *value);

/* Evaluates a DWARF expression. `frame` is the CFA, or 0 while that is being worked out. */
bool unwind_evaluate(const struct unwind *unwind, const Dwarf_Op *ops, u32 length, u64 frame,
		     u64 *value);
