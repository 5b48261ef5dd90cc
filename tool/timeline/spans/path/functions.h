/* Stacks of functions, each stored once. A frame's address is its symbol's start, or 0. */
#pragma once

#include "base/containers/intern.h"
#include "base/containers/out.h"
#include "symbols/frame.h"

/* All zeroes is an empty one. Equal names, and equal stacks, have equal addresses. */
struct functions {
	struct intern names, stacks;
	struct out key;
};

const char *functions_name(struct functions *functions, const char *name); /* which may be NULL */
const struct interned *functions_stack(struct functions *functions, struct stack stack);
void functions_free(struct functions *functions);

/* Of a result of functions_stack(); empty for NULL. */
static inline struct stack functions_frames(const struct interned *stack)
{
	return stack ? (struct stack){ (const void *)stack->bytes,
				       stack->size / sizeof(struct frame) } :
		       (struct stack){};
}
