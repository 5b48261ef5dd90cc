/*
 * Each call of sleep() and its kin, with the time that it asked for.
 *
 *	bpftrace-lite run sleeps -g --set min_ms=100 -p PID
 */
#include <bpftrace-lite/toolkit.h>

#define CLOCK_MONOTONIC 1
#define TIMER_ABSTIME 1
#define NS_MAX __LONG_LONG_MAX__
#define SECONDS_MAX (NS_MAX / 1000000000)

PARAM(u64, min_ms, 0);
STOPWATCH(asleep);
PER_THREAD(asked_ns, u64);
EVENT(slept, {
	duration_t asked; /* 0 for a deadline that is past, or on another clock than ours */
	errno_t result;
});

static int begin(int clock, int flags, const void *time)
{
	u64 *asked = per_thread(asked_ns);
	struct __kernel_timespec given;
	s64 ns;

	if (!asked)
		return 0;
	bpf_probe_read_user(&given, sizeof(given), time);
	/* To sleep for ever, a program may ask for more than 64 bits of nanoseconds. */
	ns = given.tv_sec < SECONDS_MAX ? given.tv_sec * 1000000000 + given.tv_nsec : NS_MAX;
	if (flags & TIMER_ABSTIME)
		ns = clock == CLOCK_MONOTONIC ? ns - bpf_ktime_get_ns() : 0;
	*asked = ns > 0 ? ns : 0;
	stopwatch_start(asleep);
	return 0;
}

SEC("entry/syscall:nanosleep")
int ON_ENTRY(enter, void *time)
{
	return begin(CLOCK_MONOTONIC, 0, time);
}

SEC("entry/syscall:clock_nanosleep")
int ON_ENTRY(enter_with_clock, int clock, int flags, void *time)
{
	return begin(clock, flags, time);
}

SEC("return/syscall:*nanosleep")
int ON_RETURN(leave, long result)
{
	const u64 *asked = per_thread(asked_ns);
	u64 ns;

	if (stopwatch_stop(asleep, &ns) && asked && ns >= min_ms * 1000000)
		emit_span(slept, ns, .asked = *asked, .result = result);
	return 0;
}
