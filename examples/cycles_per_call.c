/*
 * The CPU cycles of each call of a function. Needs a hardware PMU.
 *
 *	bpftrace-lite run cycles_per_call --attach '*=vfs_write' -- ./program
 */
#include <bpftrace-lite.h>

COUNTER(cycles, "cycles");
HIST(call_cycles);

SEC("entry/vfs_read")
int ON_ENTRY(enter)
{
	counter_start(cycles);
	return 0;
}

SEC("return/vfs_read")
int ON_RETURN(leave)
{
	u64 used;

	if (counter_stop(cycles, &used))
		hist(call_cycles, used);
	return 0;
}
