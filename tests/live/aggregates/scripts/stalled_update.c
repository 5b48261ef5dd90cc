/* Counts once, with and without a key, and then acts as a program preempted in an update does. */
#include <bpftrace-lite.h>

COUNT(keyless);
COUNT(keyed, u32);

#define STALL_NS 100000000

static u64 announced, stalled_since;

static __always_inline struct btl_writers *writers(void)
{
	return bpf_map_lookup_elem(&btl_writers, &(u32){ 0 });
}

BEGIN(stall)
{
	volatile struct btl_control *control = btl_control_block();
	struct btl_writers *cpu = writers();

	if (control && cpu)
		announced = btl_begin_update(cpu, control, &(struct btl_cell_id){});
	count(keyless);
	count(keyed, 1);
}

EVERY(resume, "10ms")
{
	volatile struct btl_control *control = btl_control_block();
	struct btl_writers *cpu = writers();

	if (!control || !cpu || !control->generation)
		return;
	stalled_since = stalled_since ?: bpf_ktime_get_ns();
	if (bpf_ktime_get_ns() - stalled_since > STALL_NS)
		btl_add_ordered(&cpu->busy, -__sync_lock_test_and_set(&announced, 0));
	if (control->generation > 2)
		exit();
}
