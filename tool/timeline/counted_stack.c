#include "timeline/counted_stack.h"

#include "base/error.h"

static void tell_of_forgetting(struct machine *machine, u32 pid, u64 time, u64 leaf)
{
	static bool has_told;

	if (has_told || !machine_has_forgotten(machine, time) ||
	    machine_frame(machine, pid, time, leaf)->dso)
		return;
	has_told = true;
	notice("the oldest stacks lack names, since only the last %u address spaces are kept; "
	       "--interval names them in time",
	       ERAS_MAX);
}

void counted_stack_read(struct machine *machine, const struct aggregate *aggregate,
			const struct aggregate_stack *stack, struct counted_stack *counted)
{
	const u64 *words = aggregate->frames + stack->first_frame;
	u32 depth = 0;

	while (depth < stack->depth && aggregate_frame_is_kernel(words[depth]))
		depth++;
	counted->kernel_depth = depth;
	while (depth < stack->depth && words[depth] != STACK_NOTES)
		depth++;
	counted->depth = depth;
	memcpy(counted->frames, words, depth * sizeof(*words));
	counted->user_time = stack->time ?: ANY_TIME;
	counted->kernel_time = depth + 1 < stack->depth ? words[depth + 1] : counted->user_time;
	if (depth > counted->kernel_depth && (s64)words[counted->kernel_depth] > 0)
		tell_of_forgetting(machine, stack->pid, counted->user_time,
				   words[counted->kernel_depth]);
}
