#include <bpftrace-lite.h>

TRACEPOINT(syscalls, sys_enter_lseek)
{
	if (ctx->offset < 5)
		return 0;
	printf("lseek %u %ld %u", ctx->fd, ctx->offset, ctx->whence);
	return 0;
}

TRACEPOINT(syscalls, sys_exit_lseek)
{
	printf("result %ld", ctx->ret);
	return 0;
}

TRACEPOINT(syscalls, sys_enter_openat)
{
	printf("openat %d %s", ctx->dfd, user_str(ctx->filename));
	return 0;
}

TRACEPOINT(sched, sched_process_exec)
{
	printf("exec %s", kernel_str(tracepoint_data(filename)));
	return 0;
}
