/*
 * How long runnable threads wait for a CPU, and the long waits.
 *
 *	bpftrace-lite run runqueue_latency -p PID
 *
 * To see what ran meanwhile, trace the whole system with: --during waited --span-scope cpu
 */
#include <bpftrace-lite.h>

/* The probes fire on the thread that wakes ours, or that makes way for it. */
UNFILTERED();
PARAM(u64, min_us, 10000);
STOPWATCH(runnable);
HIST(runqueue_ns);
EVENT(waited, { subject_t tid; });

SEC("raw_tp/sched_wakeup")
int BPF_PROG(woken, struct task_struct *task)
{
	if (in_target(task))
		stopwatch_start(runnable, task);
	return 0;
}

SEC("raw_tp/sched_wakeup_new")
int BPF_PROG(born, struct task_struct *task)
{
	if (in_target(task))
		stopwatch_start(runnable, task);
	return 0;
}

SEC("raw_tp/sched_switch")
int BPF_PROG(switched, bool preempted, struct task_struct *previous, struct task_struct *next,
	     unsigned int previous_state)
{
	const bool still_runnable = preempted || !previous_state;
	u64 ns;

	/* A thread can be woken before it has left its CPU, and then has not waited. */
	if (!still_runnable)
		stopwatch_stop(runnable, &ns, previous);
	else if (BPF_CORE_READ(previous, pid) && in_target(previous))
		stopwatch_start(runnable, previous);
	if (!stopwatch_stop(runnable, &ns, next))
		return 0;
	hist(runqueue_ns, ns);
	if (ns >= min_us * 1000)
		emit_span(waited, ns, .tid = task_tid(next));
	return 0;
}
