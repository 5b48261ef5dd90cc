/*
 * Each file that is opened, with the descriptor or the error.
 *
 *	bpftrace-lite run opened_files -- ls /
 */
#include <bpftrace-lite/toolkit.h>

PARAM(bool, failed_only, false);
STOPWATCH(in_open);
EVENT(open, {
	errno_t result;
	char path[4096];
});

/* The path is read at the return: at the entry its page may not be present yet. */
static void report(void *ctx, u64 ns, long result, u64 path)
{
	if (result < 0 || !failed_only)
		emit_span_with(open, ns, event, .result = result)
			read_user_str(event->path, path);
}

TIME_SYSCALLS(openat, "openat*", in_open, report(ctx, ns, result, syscall_argument(1)));
#ifdef __TARGET_ARCH_x86
TIME_SYSCALLS(open, "open", in_open, report(ctx, ns, result, syscall_argument(0)));
TIME_SYSCALLS(creat, "creat", in_open, report(ctx, ns, result, syscall_argument(0)));
#endif
