/*
 * Page faults, counted by the user code that caused them.
 *
 *	bpftrace-lite run page_faults --top 10 -- ./program
 */
#include <bpftrace-lite.h>

struct place {
	comm_t comm;
	callstack_t stack;
};

COUNT(faults, struct place);

SEC("perf_event/page-faults/period=1/")
int faulted(void *ctx)
{
	count(faults, comm(), user_stack());
	return 0;
}
