/* Acts as a program does that is preempted while it has its CPU's cells of a keyless count. */
#include <bpftrace-lite.h>

COUNT(keyless);

#define STALL_NS 100000000

static u32 stalled_cpu;
static u64 stalled_since, has_resumed;

BEGIN(stall)
{
	const u32 cpu = bpf_get_smp_processor_id();
	struct btl_writers *writers = bpf_map_lookup_elem(&btl_writers, &cpu);

	count(keyless);
	stalled_cpu = cpu;
	if (writers)
		writers->direct = BTL_WRITER(0);
	count(keyless);
}

EVERY(resume, "10ms")
{
	const u32 cpu = stalled_cpu, index = cpu * BTL_DIRECT(keyless).stride;
	struct btl_writers *writers = bpf_map_lookup_elem(&btl_writers, &cpu);
	struct btl_cell *cell = bpf_map_lookup_elem(&btl_direct_cells, &index);
	volatile struct btl_control *control = btl_control_block();

	if (!control || !writers || !cell || !control->generation)
		return;
	stalled_since = stalled_since ?: bpf_ktime_get_ns();
	if (!has_resumed && bpf_ktime_get_ns() - stalled_since > STALL_NS) {
		has_resumed = 1;
		cell->count = 1 + 10; /* over whatever another update has put there */
		btl_release(&writers->direct);
	}
	if (control->generation > 2)
		exit();
}
