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

TIME_SYSCALLS(fstatat, "fstatat", in_stat, report(ctx, ns, result, syscall_argument(1)));
TIME_SYSCALLS(statx, "statx", in_stat, report(ctx, ns, result, syscall_argument(1)));
TIME_SYSCALLS(statfs, "statfs", in_stat, report(ctx, ns, result, syscall_argument(0)));
#ifdef __TARGET_ARCH_x86
TIME_SYSCALLS(stat, "stat", in_stat, report(ctx, ns, result, syscall_argument(0)));
TIME_SYSCALLS(lstat, "lstat", in_stat, report(ctx, ns, result, syscall_argument(0)));
#endif
