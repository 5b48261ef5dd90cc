/*
 * Each block request, from its submission to its completion, and who made it.
 *
 *	bpftrace-lite run block_requests --set min_us=10000
 *
 * The time includes the wait in the kernel's queue. Buffered writes are made by kernel workers.
 */
#include <bpftrace-lite/toolkit.h>

struct submission {
	u64 time;
	u32 tid;
	comm_t comm;
};

/* Requests complete in interrupts. */
UNFILTERED();
PARAM(u64, min_us, 0);
TABLE(submitted, struct bio *, struct submission, 65536);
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
	const struct submission now = { bpf_ktime_get_ns(), tid(), comm() };

	if (in_target((void *)bpf_get_current_task()))
		table_put(submitted, &bio, &now);
	return 0;
}

struct search {
	struct bio *bio;
	struct submission first;
};

/* Requests merge, so any of the bios may have begun one. */
static long visit(u32 index, struct search *search)
{
	struct bio *bio = search->bio;
	struct submission found;

	if (table_take(submitted, &bio, &found) && found.time < search->first.time)
		search->first = found;
	search->bio = BPF_CORE_READ(bio, bi_next);
	return search->bio ? 0 : 1;
}

SEC("raw_tp/block_rq_complete")
int BPF_PROG(completed, struct request *request, u8 status)
{
	const u64 now = bpf_ktime_get_ns();
	struct search search = { BPF_CORE_READ(request, bio), { .time = now } };
	struct gendisk *disk = BPF_CORE_READ(request, q, disk);
	const u32 size = BPF_CORE_READ(request, __data_len);
	const enum req_op operation = BPF_CORE_READ(request, cmd_flags) & 0xff;

	bpf_loop(65536, visit, &search, 0);
	if (search.first.time == now || now - search.first.time < min_us * 1000)
		return 0;
	/* A flush is submitted as a write of nothing. */
	emit_span_with(request, now - search.first.time, event, .comm = search.first.comm,
		       .tid = search.first.tid, .size = size, .failed = status,
		       .operation = operation == REQ_OP_WRITE && !size ? REQ_OP_FLUSH : operation,
		       .sector = size ? BPF_CORE_READ(request, __sector) : 0)
		read_kernel_str(event->disk, disk->disk_name);
	return 0;
}
