/*
 * The time that each disk takes for a request, on the whole machine.
 *
 *	bpftrace-lite run block_latency --interval 5s
 */
#include <bpftrace-lite/submissions.h>

/* Requests are issued by kernel workers and completed in interrupts, on anyone's behalf. */
UNFILTERED();
PARAM(u64, min_ms, 100);
STOPWATCH(on_disk);
HIST(disk_ns, str_t);
EVENT(slow_request, {
	char disk[32];
	subject_t tid; /* that made it; 0 for one of the block layer's own */
	comm_t comm;
});

SEC("raw_tp/block_getrq")
int BPF_PROG(made, struct bio *bio)
{
	note_submission(bio);
	return 0;
}

SEC("raw_tp/block_rq_issue")
int BPF_PROG(issued, struct request *request)
{
	stopwatch_start(on_disk, request);
	return 0;
}

SEC("raw_tp/block_rq_complete")
int BPF_PROG(completed, struct request *request)
{
	const struct submission first = take_submission(request);
	struct gendisk *disk = BPF_CORE_READ(request, q, disk);
	u64 ns;

	if (!stopwatch_stop(on_disk, &ns, request))
		return 0;
	hist(disk_ns, ns, kernel_str(disk->disk_name));
	if (ns >= min_ms * 1000000)
		emit_span_with(slow_request, ns, event, .tid = first.tid, .comm = first.comm)
			read_kernel_str(event->disk, disk->disk_name);
	return 0;
}
