/* What an instruction computes, as far as the instructions before it tell. */
#pragma once

#include "probes/returns/decode/instruction.h"

enum value_kind {
	VALUE_UNKNOWN, /* `constant` plus something that varies */
	VALUE_EXACT,
	VALUE_SLOT,   /* the word at `memory` */
	VALUE_ENTRY,  /* `constant` plus an entry of the table at `memory`, shifted */
	VALUE_MEMBER, /* the word at `memory` bytes past a pointer that varies */
};

struct known_value {
	enum value_kind kind;
	u64 constant, memory;
	u8 size, shift;
	bool is_signed;
};

/*
 * Looks back from `instruction` to `first`, in the order of their addresses rather than along the
 * control flow. That finds a jump table, whose address is the same on every path.
 */
struct known_value value_of(const struct instruction *instruction, const struct instruction *first);

/* The size of the range that was checked just before this jump, or 0. */
u32 cases_before(const struct instruction *jump, const struct instruction *first);

/* Whether an epilogue leads up to this jump. */
bool follows_epilogue(const struct instruction *jump, const struct instruction *first);
