/* The kprobe fires only inside the tracepoint's program, where the kernel will not run it. */
#include <bpftrace-lite.h>

#include "../workloads/seeker.h"

COUNT(outer, comm_t);
COUNT(inner);

SEC("tracepoint/syscalls/sys_enter_lseek")
int around(struct trace_event_raw_sys_enter *ctx)
{
	if (ctx->args[2] == SEEKER_MARK)
		count(outer, comm());
	return 0;
}

SEC("kprobe/bpf_get_current_comm")
int within(void *ctx)
{
	count(inner);
	return 0;
}
