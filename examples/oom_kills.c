/*
 * Each process that is killed for lack of memory. Needs kprobes or fentry.
 *
 *	bpftrace-lite run oom_kills -g
 *
 * The line and its stack are those of the task whose allocation failed.
 */
#include <bpftrace-lite.h>

/* The victim is often not that task. */
UNFILTERED();
EVENT(oom_kill, {
	u32 victim;
	comm_t victim_comm;
	long points;	 /* its pages, shifted by its oom_score_adj */
	u64 total_pages; /* of the cgroup's limit or the machine, with swap */
	char cgroup[64]; /* whose limit was reached; empty if the machine ran out */
});

SEC("entry/oom_kill_process")
int ON_ENTRY(chosen, struct oom_control *oom)
{
	struct task_struct *victim = BPF_CORE_READ(oom, chosen);
	struct mem_cgroup *group = BPF_CORE_READ(oom, memcg);

	if (!in_target(victim) && !in_target((void *)bpf_get_current_task()))
		return 0;
	emit_with(oom_kill, event, .victim = task_pid(victim),
		  .points = BPF_CORE_READ(oom, chosen_points),
		  .total_pages = BPF_CORE_READ(oom, totalpages)) {
		read_kernel_str(event->victim_comm, victim->comm);
		if (group)
			read_kernel_str(event->cgroup, BPF_CORE_READ(group, css.cgroup, kn, name));
	}
	return 0;
}
