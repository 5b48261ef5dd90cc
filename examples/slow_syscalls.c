/*
 * System calls that took at least min_ms. With -g each has the stack that made it.
 *
 *	bpftrace-lite run slow_syscalls --set min_ms=50 -g -p PID
 */
#include <bpftrace-lite/toolkit.h>

PARAM(u64, min_ms, 10);
STOPWATCH(in_call);
EVENT(slow_syscall, {
	syscall_t call;
	errno_t result;
});

TRACEPOINT(raw_syscalls, sys_enter)
{
	stopwatch_start(in_call);
	return 0;
}

TRACEPOINT(raw_syscalls, sys_exit)
{
	u64 ns;

	if (stopwatch_stop(in_call, &ns) && ns >= min_ms * 1000000)
		emit_span(slow_syscall, ns, .call = native_syscall(ctx->id), .result = ctx->ret);
	return 0;
}
