/* One program for each way of reporting a call; the benchmarks pick with --only. */
#include <bpftrace-lite.h>

EVENT(seek, { u64 number, fd, offset, whence; });
HIST(offsets);
PARAM(u32, keys, 1);
COUNT(calls, u64);

SEC("tracepoint/syscalls/sys_enter_lseek")
int printed(struct trace_event_raw_sys_enter *ctx)
{
	printf("%lu %lu %lu %lu", (unsigned long)ctx->id, ctx->args[0], ctx->args[1], ctx->args[2]);
	return 0;
}

SEC("tracepoint/syscalls/sys_enter_lseek")
int typed(struct trace_event_raw_sys_enter *ctx)
{
	emit(seek, ctx->id, ctx->args[0], ctx->args[1], ctx->args[2]);
	return 0;
}

SEC("tracepoint/syscalls/sys_enter_lseek")
int counted(struct trace_event_raw_sys_enter *ctx)
{
	hist(offsets, ctx->args[1]);
	return 0;
}

SEC("tracepoint/syscalls/sys_enter_sethostname")
int elsewhere(struct trace_event_raw_sys_enter *ctx)
{
	hist(offsets, ctx->args[1]);
	return 0;
}

SEC("tracepoint/syscalls/sys_enter_lseek")
int keyed(struct trace_event_raw_sys_enter *ctx)
{
	emit(seek, ctx->id, ctx->args[0], ctx->args[1], ctx->args[2]);
	count(calls, ctx->args[1] % keys);
	return 0;
}
