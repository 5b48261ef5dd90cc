/* A counter over one call. cpu-clock goes on counting while the thread is away. */
#include <bpftrace-lite.h>

COUNTER(clock, "cpu-clock");
EVENT(call, { u64 ns; });

SEC("entry/:probed_wander")
int ON_ENTRY(enter)
{
	counter_start(clock);
	return 0;
}

SEC("return/:probed_wander")
int ON_RETURN(leave)
{
	u64 ns;

	if (counter_stop(clock, &ns))
		emit(call, .ns = ns);
	return 0;
}
