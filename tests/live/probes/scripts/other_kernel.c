/* The type that a kernel with another order of arguments would have made. */
#include <bpftrace-lite.h>

struct tracepoint__syscalls__sys_enter_lseek {
	char btl_padding0[16];
	long offset;
};

TRACEPOINT(syscalls, sys_enter_lseek)
{
	printf("%ld", ctx->offset);
	return 0;
}
