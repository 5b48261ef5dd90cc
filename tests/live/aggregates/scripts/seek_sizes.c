/* The offsets of lseek() calls, by their descriptor. */
#include <bpftrace-lite.h>

HIST(offsets, int);
COUNT(paths, callstack_t);

TRACEPOINT(syscalls, sys_enter_lseek)
{
	if ((int)ctx->fd >= 0)
		return 0;
	hist(offsets, ctx->offset, ctx->fd);
	count(paths, kernel_stack());
	return 0;
}
