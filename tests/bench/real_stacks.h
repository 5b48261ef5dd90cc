/* Stacks of this process, as a timer found them in the C library's regcomp(). */
#pragma once

#include "capture/stacks/copy.h"

#define REAL_STACKS 1024

/* These bounds give about 30 frames. */
#define REAL_STACK_LEAST (5 << 10)
#define REAL_STACK_MOST (7 << 10)

struct real_stack {
	u64 ip;
	u64 registers[COPY_REGISTERS]; /* as in a sample */
	u64 size;
	u8 bytes[REAL_STACK_MOST];
};

/* Returns REAL_STACKS of them. Call it on the main thread, with few frames above. */
const struct real_stack *real_stacks_take(void);
