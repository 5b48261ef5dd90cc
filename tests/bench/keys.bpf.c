/* Aggregates with a key for each offset; the benchmark picks with --only. */
#include <bpftrace-lite.h>

COUNT(calls, u64);
HIST(sizes, u64);

SEC("tracepoint/syscalls/sys_enter_lseek")
int counts(struct trace_event_raw_sys_enter *ctx)
{
	count(calls, ctx->args[1]);
	return 0;
}

SEC("tracepoint/syscalls/sys_enter_lseek")
int histograms(struct trace_event_raw_sys_enter *ctx)
{
	hist(sizes, ctx->args[1] * 7919 % 10007, ctx->args[1]);
	return 0;
}
