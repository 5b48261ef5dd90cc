/*
 * Each pass that writes dirty pages to a device, and why, on the whole machine.
 *
 *	bpftrace-lite run writeback
 */
#include <bpftrace-lite/toolkit.h>

/* The start of enum wb_reason. Kernels number the rarer reasons differently. */
enum reason {
	background,
	low_memory,
	sync,
	periodic
};

UNFILTERED();
STOPWATCH(in_pass);
PER_THREAD(pages_allowed, long);
EVENT(written, {
	char device[32];
	enum reason reason;
	long pages;
});

SEC("raw_tp/writeback_start")
int BPF_PROG(started, struct bdi_writeback *writer, struct wb_writeback_work *work)
{
	long *allowed = per_thread(pages_allowed);

	if (!allowed)
		return 0;
	*allowed = BPF_CORE_READ(work, nr_pages);
	stopwatch_start(in_pass);
	return 0;
}

SEC("raw_tp/writeback_written")
int BPF_PROG(ended, struct bdi_writeback *writer, struct wb_writeback_work *work)
{
	struct backing_dev_info *device = BPF_CORE_READ(writer, bdi);
	const long *allowed = per_thread(pages_allowed);
	long pages;
	u64 ns;

	if (!stopwatch_stop(in_pass, &ns) || !allowed)
		return 0;
	pages = *allowed - BPF_CORE_READ(work, nr_pages);
	if (pages)
		emit_span_with(written, ns, event, .pages = pages,
			       .reason = (int)BPF_CORE_READ(work, reason))
			read_kernel_str(event->device, device->dev_name);
	return 0;
}
