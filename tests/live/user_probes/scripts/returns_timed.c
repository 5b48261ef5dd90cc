/* A stopwatch without a key, as most scripts have. */
#include <bpftrace-lite.h>

STOPWATCH(in_call);
HIST(call_ns);

SEC("entry")
int ON_ENTRY(enter)
{
	stopwatch_start(in_call);
	return 0;
}

SEC("return")
int ON_RETURN(leave)
{
	u64 ns;

	if (stopwatch_stop(in_call, &ns))
		hist(call_ns, ns);
	return 0;
}
