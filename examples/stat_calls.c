/*
 * Each path that is given to the stat() family, with the result.
 *
 *	bpftrace-lite run stat_calls --set min_us=1000
 */
#include <bpftrace-lite/toolkit.h>

PARAM(u64, min_us, 0);
STOPWATCH(in_stat);
EVENT(stat, {
	errno_t result;
	char path[1024];
});

static void report(void *ctx, u64 ns, long result, u64 path)
{
	if (ns < min_us * 1000 || !path)
		return;
	emit_span_with(stat, ns, event, .result = result) {
		/* The C library's fstat() passes a descriptor and an empty path. */
		if (read_user_str(event->path, path) == 1 && !result)
			break;
	}
}

#ifdef __TARGET_ARCH_x86
#define CALLS_BY_PATH "statfs,stat,lstat"
#else
#define CALLS_BY_PATH "statfs"
#endif

TIME_SYSCALLS(stat_at, "fstatat,statx", in_stat, report(ctx, ns, result, syscall_argument(1)));
TIME_SYSCALLS(stat, CALLS_BY_PATH, in_stat, report(ctx, ns, result, syscall_argument(0)));
