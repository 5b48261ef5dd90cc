/*
 * The time from a block request's issue to its completion, for each disk.
 *
 *	bpftrace-lite run block_latency.c --interval 5s
 */
#include <bpftrace-lite.h>

/* Requests are issued by kernel workers and completed in interrupts, on anyone's behalf. */
UNFILTERED();
STOPWATCH(on_disk);
HIST(disk_ns, str_t);

SEC("raw_tp/block_rq_issue")
int BPF_PROG(issued, struct request *request)
{
	stopwatch_start(on_disk, request);
	return 0;
}

SEC("raw_tp/block_rq_complete")
int BPF_PROG(completed, struct request *request)
{
	struct gendisk *disk = BPF_CORE_READ(request, q, disk);
	u64 ns;

	if (stopwatch_stop(on_disk, &ns, request))
		hist(disk_ns, ns, kernel_str(disk->disk_name));
	return 0;
}
