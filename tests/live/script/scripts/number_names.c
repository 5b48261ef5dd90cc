/* System calls and signals by name: as a field, as a key and for %s. */
#include <bpftrace-lite.h>

EVENT(sent, {
	syscall_t call, recent, unknown;
	signal_t signal;
	long plain;
});
COUNT(signals, signal_t);

TRACEPOINT(syscalls, sys_enter_kill)
{
	emit(sent, .call = ctx->__syscall_nr, .recent = 462, .unknown = -1, .signal = ctx->sig,
	     .plain = ctx->sig);
	count(signals, ctx->sig);
	printf("[%-6s] %s %d", (syscall_t)ctx->__syscall_nr, (signal_t)ctx->sig,
	       (signal_t)ctx->sig);
	return 0;
}
