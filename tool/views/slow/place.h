/* The part of a stack that its reader wrote. */
#pragma once

#include "symbols/frame.h"

struct place {
	struct stack own;	    /* without the kernel and runtime libraries at either end */
	const struct frame *callee; /* the function of those that it called, or NULL */
};

/* A stack that is all kernel and runtime loses only the scheduler's frames. */
struct place place_of(struct stack stack);

/* Of a kernel stack at a wake-up: from the function that had news, such as pipe_write. */
struct place place_of_waking(struct stack stack);
