/* Counts the stacks of the workload `turns`: at once on channel 0, and later those of channel 1. */
#include <bpftrace-lite.h>

#include "fed.h"

COUNT(paths, callstack_t);
COUNT(kept_paths, callstack_t);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, callstack_t);
} kept SEC(".maps");

/* Not raw_tp/sys_enter: any task could be preempted in that, and the kernel would then skip it. */
TRACEPOINT(syscalls, sys_enter_lseek)
{
	const u64 channel = ctx->fd - FIRST_CHANNEL;
	const u32 zero = 0;
	callstack_t stack, *found;

	if (channel > 2 || !in_target((void *)bpf_get_current_task()))
		return 0;
	stack = user_stack();
	if (channel == 0)
		count(paths, stack);
	else if (channel == 1)
		bpf_map_update_elem(&kept, &zero, &stack, BPF_ANY);
	else if ((found = bpf_map_lookup_elem(&kept, &zero)))
		count(kept_paths, *found);
	return 0;
}
