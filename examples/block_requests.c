/*
 * Each block request, from its submission to its completion, and who made it.
 *
 *	bpftrace-lite run block_requests --set min_us=10000
 *
 * The time includes the wait in the kernel's queue. Buffered writes are made by kernel workers.
 */
#include <bpftrace-lite/submissions.h>

/* Requests complete in interrupts. */
UNFILTERED();
PARAM(u64, min_us, 0);
EVENT(request, {
	comm_t comm;
	subject_t tid;
	char disk[32];
	enum req_op operation;
	u64 sector;
	bytes_t size;
	bool failed;
});

SEC("raw_tp/block_getrq")
int BPF_PROG(made, struct bio *bio)
{
	if (in_target((void *)bpf_get_current_task()))
		note_submission(bio);
	return 0;
}

SEC("raw_tp/block_rq_complete")
int BPF_PROG(completed, struct request *request, u8 status)
{
	const struct submission first = take_submission(request);
	const u64 ns = bpf_ktime_get_ns() - first.time;
	struct gendisk *disk = BPF_CORE_READ(request, q, disk);
	const u32 size = BPF_CORE_READ(request, __data_len);
	const enum req_op operation = BPF_CORE_READ(request, cmd_flags) & 0xff;

	if (!first.time || ns < min_us * 1000)
		return 0;
	/* A flush is submitted as a write of nothing. */
	emit_span_with(request, ns, event, .comm = first.comm, .tid = first.tid, .size = size,
		       .failed = status,
		       .operation = operation == REQ_OP_WRITE && !size ? REQ_OP_FLUSH : operation,
		       .sector = size ? BPF_CORE_READ(request, __sector) : 0)
		read_kernel_str(event->disk, disk->disk_name);
	return 0;
}
