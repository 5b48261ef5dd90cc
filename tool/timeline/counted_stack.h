/* The addresses of a stack that was counted in the kernel, and the times at which to name them. */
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
