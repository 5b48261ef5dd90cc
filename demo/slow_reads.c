/* How long read() takes, and each call that was slow. */
#include <bpftrace-lite.h>

PARAM(u64, min_us, 2000);
STOPWATCH(in_read);
HIST(read_ns);
EVENT(slow_read, { s64 bytes; });

SEC("tracepoint/syscalls/sys_enter_read")
int enter(void *ctx)
{
	stopwatch_start(in_read);
	return 0;
}

SEC("tracepoint/syscalls/sys_exit_read")
int leave(struct syscall_trace_exit *ctx)
{
	u64 ns;

	if (!stopwatch_stop(in_read, &ns))
		return 0;
	hist(read_ns, ns);
	if (ns >= min_us * 1000)
		emit_span(slow_read, ns, .bytes = ctx->ret);
	return 0;
}
