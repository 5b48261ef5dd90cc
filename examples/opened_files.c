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

#ifdef __TARGET_ARCH_x86
#define OPENING_CALLS "openat,openat2,open,creat"
#define HAS_PATH_FIRST(call) ((call) == 2 /* open */ || (call) == 85 /* creat */)
#else
#define OPENING_CALLS "openat,openat2"
#define HAS_PATH_FIRST(call) ((void)(call), false)
#endif

/* The path is read at the return: at the entry its page may not be present yet. */
static void report(void *ctx, u64 ns, long result)
{
	const int call = syscall_number();
	const u64 path = HAS_PATH_FIRST(call) ? syscall_argument(0) : syscall_argument(1);

	if (result < 0 || !failed_only)
		emit_span_with(open, ns, event, .result = result)
			read_user_str(event->path, path);
}

TIME_SYSCALLS(open, OPENING_CALLS, in_open, report(ctx, ns, result));
