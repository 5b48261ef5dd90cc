/*
 * How long the kernel's vfs_read() takes, and its slow calls. Needs kprobes.
 *
 *	bpftrace-lite run read_latency --set min_us=500
 */
#include <bpftrace-lite.h>

PARAM(u64, min_us, 1000);
STOPWATCH(in_read);
HIST(read_ns);
EVENT(slow_read, { s64 bytes; });

SEC("kprobe/vfs_read")
int BPF_KPROBE(enter)
{
	stopwatch_start(in_read);
	return 0;
}

SEC("kretprobe/vfs_read")
int BPF_KRETPROBE(leave, long bytes)
{
	u64 ns;

	if (!stopwatch_stop(in_read, &ns))
		return 0;
	hist(read_ns, ns);
	if (ns >= min_us * 1000)
		emit_span(slow_read, ns, .bytes = bytes);
	return 0;
}
