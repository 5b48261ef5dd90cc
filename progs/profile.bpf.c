/* `profile`: counts the stacks that frame pointers give whole, and sends the tool the others. */
#include "prelude.h"

struct place {
	comm_t comm;
	__u32 pid;
	callstack_t stack;
};

COUNT(samples, struct place);

static __always_inline void leave_to_tool(void *ctx)
{
	const struct btl_copy_advice *advice = btl_advice();
	struct place place;

	__builtin_memset(&place, 0, sizeof(place));
	place.comm = comm();
	place.pid = pid();
	if (advice)
		btl_send_copy(ctx, BTL_ROW_COUNTED * advice->cpu_slots, &place, sizeof(place));
}

SEC("perf_event")
int sample(void *ctx)
{
	if (btl_copies_stacks && btl_wanted() && btl_copy_stack(ctx, BTL_FOR_SAMPLE))
		leave_to_tool(ctx);
	else
		count(samples, comm(), pid(), full_stack());
	return 0;
}
