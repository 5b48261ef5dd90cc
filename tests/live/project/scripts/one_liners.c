/* What `run --print-script` makes of the manual's system-wide one-liners: see test_manual.py. */
#include <bpftrace-lite.h>

LINEAR_HIST(sizes, 0, 2000, 200);
HIST(read_bytes, comm_t);
COUNT(calls, comm_t);
STOPWATCH(t);
HIST(read_ns, comm_t);
COUNT(hits, probe_t);
COUNT(stacks, callstack_t);
COUNT(waits, callstack_t);
HIST(io_bytes);

SEC("return/vfs_read")
int ON_RETURN(on_vfs_read_return, ssize_t retval)
{
	hist(read_bytes, retval, comm());
	return 0;
}

BEGIN(on_begin)
{
	printf("hello world");
}

SEC("entry/syscall:openat")
int on_sys_enter_openat(struct tracepoint__syscalls__sys_enter_openat *ctx)
{
	printf("%s", user_str(ctx->filename));
	return 0;
}

SEC("tracepoint/raw_syscalls/sys_enter")
int on_sys_enter(void *ctx)
{
	count(calls, comm());
	return 0;
}

SEC("return/vfs_read")
int ON_RETURN(on_vfs_read_return__2, ssize_t retval)
{
	hist(sizes, retval);
	return 0;
}

SEC("entry/vfs_read")
int ON_ENTRY(on_vfs_read)
{
	stopwatch_start(t);
	return 0;
}

SEC("return/vfs_read")
int ON_RETURN(on_vfs_read_return__3)
{
	u64 ns;
	if (stopwatch_stop(t, &ns))
		hist(read_ns, ns, comm());
	return 0;
}

SEC("tracepoint/sched/sched*")
int on_sched(void *ctx)
{
	count(hits, probe());
	return 0;
}

SEC("perf_event/cpu-clock/freq=99/")
int on_cpu_clock_freq_99(struct bpf_perf_event_data *ctx)
{
	count(stacks, kernel_stack());
	return 0;
}

SEC("tracepoint/sched/sched_switch")
int on_sched_switch(void *ctx)
{
	count(waits, kernel_stack());
	return 0;
}

SEC("tracepoint/block/block_rq_issue")
int on_block_rq_issue(struct tracepoint__block__block_rq_issue *ctx)
{
	hist(io_bytes, ctx->bytes);
	return 0;
}

SEC("entry/vfs_open")
int ON_ENTRY(on_vfs_open, const struct path *path)
{
	printf("%s", kernel_str(BPF_CORE_READ(path, dentry, d_name.name)));
	return 0;
}
