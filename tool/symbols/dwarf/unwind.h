/* Walking a copy of a user stack, one frame at a time. */
#pragma once

#include "base/containers/cursor.h"
#include "records/stream/record.h"
#include "symbols/cfi/rule.h"

struct unwind_arch {
	u8 sampled_pc;			 /* by perf's numbers */
	u8 sampled_as[UNWIND_REGISTERS]; /* perf's number for each of DWARF's */
	u8 count;			 /* of those */
	u8 stack_pointer, frame_pointer; /* by DWARF's numbers */
	u8 link_register;		 /* or 0, if a call pushes the return address */
	u64 address_mask;		 /* removes a pointer's signature */
};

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

/* Where each register is among those of a sample. */
struct register_places {
	u32 known;
	u8 pc, of[UNWIND_REGISTERS];
};

/* For one register for each bit of `mask`. Fails without a stack pointer or program counter. */
bool unwind_find_places(struct register_places *places, const struct unwind_arch *arch, u64 mask);

void unwind_start(struct unwind *unwind, const struct unwind_arch *arch,
		  const struct register_places *places, const u64 *registers, const u8 *stack,
		  size_t stack_size);
bool unwind_start_sample(struct unwind *unwind, const struct unwind_arch *arch,
			 const struct record *sample);

/* These move to the caller, or fail at the end of the stack or of the copy. */
bool unwind_by_rule(struct unwind *unwind, const struct cfi_rule *rule);
bool unwind_by_frame_pointer(struct unwind *unwind);
bool unwind_from_entry(struct unwind *unwind); /* at a function's first instruction */

/* At the vDSO's return from a signal, which has no rule. Changes nothing if it fails. */
bool unwind_from_arm64_signal(struct unwind *unwind);

/* Whether the frame pointer is already this function's own, so that its chain has the caller. */
bool unwind_has_own_frame(const struct unwind *unwind, const struct cfi_rule *rule);

/* Evaluates a DWARF expression. `frame` is the CFA, or 0 while that is being worked out. */
bool unwind_evaluate(const struct unwind *unwind, struct cursor code, u64 frame, u64 *value);

static inline bool unwind_register(const struct unwind *unwind, u64 number, u64 *value)
{
	if (number >= UNWIND_REGISTERS || !(unwind->known >> number & 1))
		return false;
	*value = unwind->registers[number];
	return true;
}

/* 0 if unknown. */
static inline u64 unwind_frame_pointer(const struct unwind *unwind)
{
	u64 value;

	return unwind_register(unwind, unwind->arch->frame_pointer, &value) ? value : 0;
}

static inline bool unwind_load(const struct unwind *unwind, u64 address, u64 *value)
{
	const u64 offset = address - unwind->stack_start;

	if (unwind->stack_size < sizeof(u64) || offset > unwind->stack_size - sizeof(u64))
		return false;
	*value = load_u64(unwind->stack + offset);
	return true;
}

/*
 * A caller's frame must lie higher on the stack, or the unwind has gone wrong. Only the leaf may
 * have an empty frame, and only a signal may have come from another stack.
 */
static inline bool unwind_move(struct unwind *unwind, u64 pc, u64 stack_pointer, bool after_call)
{
	const u32 number = unwind->arch->stack_pointer;

	if (after_call && stack_pointer < unwind->registers[number] + unwind->after_call)
		return false;
	unwind->registers[number] = stack_pointer;
	unwind->known |= 1U << number;
	unwind->pc = pc & unwind->arch->address_mask;
	unwind->after_call = after_call;
	return unwind->pc;
}
