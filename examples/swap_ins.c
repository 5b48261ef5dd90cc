/*
 * Page faults that had to read from swap, by command. Needs kprobes or fentry.
 *
 *	bpftrace-lite run swap_ins --interval 5s
 */
#include <bpftrace-lite.h>

PARAM(u64, min_ms, 10);
STOPWATCH(in_fault);
HIST(swap_in_ns, comm_t);
EVENT(slow_swap_in, {});

SEC("entry/do_swap_page")
int ON_ENTRY(enter)
{
	stopwatch_start(in_fault);
	return 0;
}

SEC("return/do_swap_page")
int ON_RETURN(leave, u32 outcome)
{
	u64 ns;

	/* A minor fault has found its page still in memory. */
	if (!stopwatch_stop(in_fault, &ns) || !(outcome & VM_FAULT_MAJOR))
		return 0;
	hist(swap_in_ns, ns, comm());
	if (ns >= min_ms * 1000000)
		emit_span(slow_swap_in, ns);
	return 0;
}
