/* Spends milliseconds in a classic tracepoint's program, at each of seeker's calls. */
#include <bpftrace-lite.h>

#include "../workloads/seeker.h"

static long burn(u32 index, void *unused)
{
	return 0;
}

TRACEPOINT(raw_syscalls, sys_enter)
{
	if (ctx->args[2] == SEEKER_MARK && in_target((void *)bpf_get_current_task()))
		bpf_loop(1000000, burn, NULL, 0);
	return 0;
}
