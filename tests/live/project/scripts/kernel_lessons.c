/* What -x makes of the tutorial's lessons 6, 7, 11 and 12: clang is slow in a guest. */
#include <bpftrace-lite.h>

LINEAR_HIST(sizes, 0, 2000, 200);
STOPWATCH(t);
HIST(read_ns, comm_t);
HIST(io_bytes);

SEC("return/vfs_read")
int ON_RETURN(on_vfs_read_return, ssize_t retval)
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
int ON_RETURN(on_vfs_read_return__2)
{
	u64 ns;
	if (stopwatch_stop(t, &ns))
		hist(read_ns, ns, comm());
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
