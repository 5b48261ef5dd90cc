/* The processes that left a CPU to another task. */
#include <bpftrace-lite.h>

UNFILTERED();
COUNT(left, u32);

SEC("raw_tp/sched_switch")
int switched(void *ctx)
{
	count(left, pid());
	return 0;
}
