/*
 * Calls of read(2) that took at least min_us, with the file of each.
 *
 *	bpftrace-lite run slow_reads --set min_us=5000 -- ./server
 *
 * To see why they were slow, add:
 *
 *	-F 999 -g --during slow_read --off-cpu --format flamegraph -o why.svg
 */
#include <bpftrace-lite/toolkit.h>

PARAM(u64, min_us, 1000);
STOPWATCH(in_read);
EVENT(slow_read, {
	errno_t bytes;
	u32 fd;
	char filesystem[16];
	char file[48]; /* the last part of its path; a pipe has none */
});

SEC("entry/syscall:read")
int ON_ENTRY(enter)
{
	stopwatch_start(in_read);
	return 0;
}

SEC("return/syscall:read")
int ON_RETURN(leave, long bytes)
{
	struct file *file;
	u64 ns;

	/* Quick reads end here. Only the slow ones pay for looking up the file. */
	if (!stopwatch_stop(in_read, &ns) || ns < min_us * 1000)
		return 0;
	file = file_of_fd(syscall_argument(0));
	emit_span_with(slow_read, ns, event, .bytes = bytes, .fd = syscall_argument(0)) {
		read_kernel_str(event->filesystem, file_system(file));
		read_kernel_str(event->file, file_name(file));
	}
	return 0;
}
