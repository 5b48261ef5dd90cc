/*
 * How many threads are waiting for each CPU, sampled 99 times a second.
 *
 *	bpftrace-lite run runqueue_length --duration 10s
 *
 * Under a target: how many wait behind its threads.
 */
#include <bpftrace-lite.h>

/* CO-RE ignores what follows three underscores, so these may name any kernel's members. */
struct cfs_rq___any {
	unsigned int h_nr_queued, h_nr_runnable, h_nr_delayed;
} __attribute__((preserve_access_index));

HIST(waiting);
STATS(waiting_for_cpu, u32);

/* From Linux 6.12 on, a thread that has gone to sleep may stay queued for a while. */
static u32 sleepers(struct cfs_rq___any *fair)
{
	if (bpf_core_field_exists(fair->h_nr_runnable))
		return BPF_CORE_READ(fair, h_nr_queued) - BPF_CORE_READ(fair, h_nr_runnable);
	return bpf_core_field_exists(fair->h_nr_delayed) ? BPF_CORE_READ(fair, h_nr_delayed) : 0;
}

SEC("perf_event/cpu-clock/freq=99/")
int sampled(void *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct rq *queue = BPF_CORE_READ(task, se.cfs_rq, rq);
	const int runnable = BPF_CORE_READ(queue, nr_running) - sleepers((void *)&queue->cfs);
	const u32 others = runnable > 1 ? runnable - 1 : 0;

	hist(waiting, others);
	stats(waiting_for_cpu, others, bpf_get_smp_processor_id());
	return 0;
}
