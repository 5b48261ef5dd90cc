/*
 * Time off the CPU, under the stack where each thread left it. Needs kprobes.
 *
 *	bpftrace-lite run off_cpu --top 10 -p PID
 *	bpftrace-lite run off_cpu --format flamegraph -o off_cpu.svg -p PID
 *	bpftrace-lite run off_cpu --set min_ms=10 -g -p PID      # each long absence, with its stack
 */
#include <bpftrace-lite.h>

struct place {
	comm_t comm;
	callstack_t stack;
};

PARAM(u64, min_ms, 1000);
STOPWATCH(away);
SUM(off_cpu_ns, struct place);
EVENT(absence, {});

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

	if (!stopwatch_stop(away, &ns))
		return 0;
	sum(off_cpu_ns, ns, comm(), full_stack());
	if (ns >= min_ms * 1000000)
		emit_span(absence, ns);
	return 0;
}
