/* Where a function's breakpoints go, if not on its first instruction and its returns. */
#pragma once

#include "probes/returns/decode/elf_code.h"

/*
 * The place for a probe on the instruction at `address`. It lies past vector instructions, which
 * cannot take one, and past the stack check of a Go function, which runs again each time that the
 * stack grows. The arguments and the stack pointer are the same there.
 */
u64 place_entry(struct elf_code *code, u64 address);

/*
 * For a program that only takes the time: a place a few instructions on, at which the kernel needs
 * no single step. *depth is how far the stack has grown by then. Returns `entry` if there is none.
 */
u64 place_cheap_entry(struct elf_code *code, u64 entry, u16 *depth);

struct exit_place {
	u64 address;
	u16 depth;
	bool by_frame_pointer; /* the depth is that of the frame pointer, not the stack pointer */
};

/*
 * The same for the return instruction at `address`: the jump of the stack protector's check, if
 * only the epilogue lies between them. With `needs_result`, that must leave the result alone.
 */
struct exit_place place_cheap_exit(struct elf_code *code, u64 address, bool needs_result);
