/*
 * Time off the CPU, under the stack where each thread left it. Needs kprobes.
 *
 *	bpftrace-lite run off_cpu --top 10 -p PID
 *	bpftrace-lite run off_cpu --format flamegraph -o off_cpu.svg -p PID
 */
#include <bpftrace-lite.h>

struct place {
	comm_t comm;
	callstack_t stack;
};

STOPWATCH(away);
SUM(off_cpu_ns, struct place);

SEC("raw_tp/sched_switch")
int BPF_PROG(leaving, bool preempted, struct task_struct *previous)
{
	/* Neither the idle task nor one that has exited for good. */
	if (tid() && !BPF_CORE_READ(previous, exit_state))
		stopwatch_start(away);
	return 0;
}

/* This runs on the thread that has come back, whose stack is as it left it. */
SEC("kprobe/finish_task_switch*")
int back(void *ctx)
{
	u64 ns;

	if (stopwatch_stop(away, &ns))
		sum(off_cpu_ns, ns, comm(), full_stack());
	return 0;
}
