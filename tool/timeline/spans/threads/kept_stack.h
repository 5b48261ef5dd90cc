/* A stack that outlives the mappings which named it. All zeroes is an empty one. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/vec.h"
#include "symbols/frame.h"

struct kept_stack {
	VEC(struct frame) frames; /* without their files, so they have no source lines */
	struct out names;
};

void kept_stack_set(struct kept_stack *kept, struct stack stack);
void kept_stack_free(struct kept_stack *kept);

static inline struct stack kept_stack_get(const struct kept_stack *kept)
{
	return (struct stack){ kept->frames.items, kept->frames.count };
}
