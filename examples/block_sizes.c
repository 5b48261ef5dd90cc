/*
 * The sizes of block I/O as each command submits it, before any merging.
 *
 *	bpftrace-lite run block_sizes --top 5
 */
#include <bpftrace-lite.h>

struct stream {
	comm_t comm;
	STRING(32) disk;
	enum req_op operation;
};

HIST(io_bytes, struct stream);

SEC("raw_tp/block_bio_queue")
int BPF_PROG(submitted, struct bio *bio)
{
	struct gendisk *disk = BPF_CORE_READ(bio, bi_bdev, bd_disk);
	const u32 size = BPF_CORE_READ(bio, bi_iter.bi_size);

	if (size)
		hist(io_bytes, size, comm(), kernel_str(disk->disk_name, 32),
		     BPF_CORE_READ(bio, bi_opf) & 0xff);
	return 0;
}
