/* A counter over one call. cpu-clock goes on counting while the thread is away. */
#include <bpftrace-lite.h>

COUNTER(clock, "cpu-clock");
STOPWATCH(in_call);
EVENT(call, { u64 ns; });

SEC("entry/:probed_wander")
int ON_ENTRY(enter)
{
	stopwatch_start(in_call);
	counter_start(clock);
	return 0;
}

SEC("return/:probed_wander")
int ON_RETURN(leave)
{
	u64 ns, duration;

	if (counter_stop(clock, &ns) && stopwatch_stop(in_call, &duration))
		emit_span(call, duration, .ns = ns);
	return 0;
}
