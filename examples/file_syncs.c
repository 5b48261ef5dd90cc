/*
 * Each call of fsync() and its kin, with the file and the time that it took.
 *
 *	bpftrace-lite run file_syncs --set min_us=10000
 */
#include <bpftrace-lite/toolkit.h>

PARAM(u64, min_us, 0);
STOPWATCH(in_sync);
HIST(sync_ns, syscall_t);
EVENT(sync, {
	syscall_t call;
	errno_t result;
	char file[64]; /* the last part of its path */
});

static void report(void *ctx, u64 ns, long result, struct file *file)
{
	hist(sync_ns, ns, syscall_number());
	if (ns < min_us * 1000)
		return;
	emit_span_with(sync, ns, event, .call = syscall_number(), .result = result)
		if (file)
			read_kernel_str(event->file, file_name(file));
}

TIME_SYSCALLS(fsync, "fsync,fdatasync,syncfs,sync_file_range*", in_sync,
	      report(ctx, ns, result, file_of_fd(syscall_argument(0))));
TIME_SYSCALLS(sync, "sync,msync", in_sync, report(ctx, ns, result, NULL));
