/*
 * System calls, counted by command and name.
 *
 *	bpftrace-lite run syscall_counts --top 20 --interval 1s
 */
#include <bpftrace-lite/toolkit.h>

struct caller {
	comm_t comm;
	syscall_t call;
};

COUNT(syscalls, struct caller);

TRACEPOINT(raw_syscalls, sys_enter)
{
	count(syscalls, comm(), native_syscall(ctx->id));
	return 0;
}
