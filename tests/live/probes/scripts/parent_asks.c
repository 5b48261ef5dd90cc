/* A system call with its tracepoint's fields, as -x writes it. */
#include <bpftrace-lite.h>

COUNT(calls, syscall_t);

SEC("entry/syscall:getppid")
int enter(struct tracepoint__syscalls__sys_enter_getppid *ctx)
{
	count(calls, ctx->__syscall_nr);
	return 0;
}
