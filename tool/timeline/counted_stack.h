/*
 * A stack that was counted in the kernel, which follows frame pointers blindly. Here it gets back
 * the callers that the chain skips, and is cut where the chain can no longer be trusted.
 */
#pragma once

#include "records/stream/aggregate.h"
#include "timeline/machine/machine.h"

struct counted_stack {
	u64 kernel_time, user_time; /* for machine_frame() */
	u32 kernel_depth, depth;
	u64 frames[AGGREGATE_DEPTH_MAX]; /* the leaf first; also the markers for missing frames */
};

void counted_stack_read(struct machine *machine, const struct aggregate *aggregate,
			const struct aggregate_stack *stack, struct counted_stack *counted);

/*
 * Encodes the aggregate with its stacks as they read now, for a reader that lacks the binaries. It
 * looks up the name of each user frame.
 */
void counted_stacks_settle(struct machine *machine, const struct aggregate *aggregate,
			   struct out *body);
