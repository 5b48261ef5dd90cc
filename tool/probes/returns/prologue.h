/* Where a breakpoint on a function's entry goes, which is not always its first instruction. */
#pragma once

#include "probes/returns/decode/elf_code.h"

/*
 * The place for a probe on the instruction at `address`. It lies past vector instructions, which
 * cannot take one, and past the stack check of a Go function, which runs again each time that the
 * stack grows. The arguments and the stack pointer are the same there.
 */
u64 prologue_entry(struct elf_code *code, u64 address);

/*
 * For a program that only takes the time: a place a few instructions on, at which the kernel needs
 * no single step. *depth is how far the stack has grown by then. Returns `entry` if there is none.
 */
u64 prologue_cheap_entry(struct elf_code *code, u64 entry, u16 *depth);
