/*
 * What unwinding has shown about frame pointers, told to the BPF side so that it copies less. A
 * chain is trusted if each of its addresses is, up to an *end*: the start of the thread, or the C
 * library's call of main() or of a thread's function, which often keeps no frame pointer. The
 * frames beyond an end are always the same, and are kept here.
 */
#pragma once

#include "capture/stacks/copier.h"
#include "symbols/unwind/walk.h"

#define TAIL_FRAMES_MAX 2

struct chain_end {
	u32 pid, tail_depth;
	u64 address, address_space;
	u64 tail[TAIL_FRAMES_MAX];
};

struct trust {
	struct btl_copy_advice *advice; /* set this, or leave it NULL to trust nothing */
	bool has_tags;
	struct table ends, former_ends;
	bool ends_are_in_use; /* by stacks that the kernel has counted, and that are yet to be read
			       */
};

/* Takes a stack that was unwound from a copy. */
void trust_learn(struct trust *trust, const struct user_space *space, u64 address_space,
		 const struct user_stack *stack);

/* NULL unless chains of this process end at this return address. */
const struct chain_end *trust_find_end(const struct trust *trust, u32 pid, u64 address);

/* Call it when code is replaced at its address. */
void trust_withdraw(struct trust *trust);

void trust_free(struct trust *trust);
