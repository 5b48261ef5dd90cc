/* A thread's user stack, from a copy of its bytes, from the kernel's chain, or from both. */
#pragma once

#include "symbols/unwind/steps.h"

/* The rest of STACK_FRAMES_MAX is for the kernel's frames, and for [truncated]. */
#define USER_FRAMES_MAX 880

#define CACHE_LINE 64

#define MARK_EXACT 0x1	 /* not a return address: the leaf, and the two sides of a signal */
#define MARK_CHAINED 0x2 /* frame pointers lead from here to its caller */

struct user_stack {
	u32 depth;
	bool is_whole;			/* it reaches the start of its thread */
	u64 addresses[USER_FRAMES_MAX]; /* the leaf first */
	u8 marks[USER_FRAMES_MAX];
};

/* A return address that a uretprobe has replaced, and the stack pointer at that call's entry. */
struct diverted_return {
	u64 stack_pointer, address;
};

struct stack_evidence {
	const struct unwind *start; /* the registers and the copy, or NULL */
	bool in_kernel;		    /* the thread had entered the kernel */

	const u64 *chain; /* the user part of the kernel's frame-pointer chain, if any */
	u32 chain_depth;
	bool chain_is_trusted; /* so the copy was ended early */

	const struct diverted_return *returns;
	u32 return_count;
};

/* Gives the leaf in any case, and a caller only where the evidence bears it out. */
void user_stack_walk(struct step_cache *cache, const struct user_space *space,
		     const struct stack_evidence *evidence, struct user_stack *stack);
