/*
 * The bytes of block I/O, under the stack that submitted them.
 *
 *	bpftrace-lite run block_stacks --format flamegraph -o disk.svg --duration 10s
 */
#include <bpftrace-lite.h>

struct place {
	comm_t comm;
	callstack_t stack;
};

SUM(submitted_bytes, struct place);

SEC("raw_tp/block_bio_queue")
int BPF_PROG(submitted, struct bio *bio)
{
	const u32 size = BPF_CORE_READ(bio, bi_iter.bi_size);

	/* RAID and the device mapper submit the same bytes again, from within this call. */
	if (size && !BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), bio_list))
		sum(submitted_bytes, size, comm(), full_stack());
	return 0;
}
