/*
 * Calls of read(2) that took at least min_us, as spans, and a histogram of them all.
 *
 *	bpftrace-lite run slow_reads.c --set min_us=5000 -- ./server
 *
 * To see why they were slow, add:
 *
 *	-F 999 -g --during slow_read --off-cpu --format flamegraph -o why.svg
 */
#include <bpftrace-lite.h>

PARAM(u64, min_us, 1000);
STOPWATCH(in_read);
HIST(read_ns);
EVENT(slow_read, { errno_t bytes; });

SEC("entry/syscall:read")
int ON_ENTRY(enter)
{
	stopwatch_start(in_read);
	return 0;
}

SEC("return/syscall:read")
int ON_RETURN(leave, long bytes)
{
	u64 ns;

	if (!stopwatch_stop(in_read, &ns))
		return 0;
	hist(read_ns, ns);
	if (ns >= min_us * 1000)
		emit_span(slow_read, ns, .bytes = bytes);
	return 0;
}
