/*
 * Makes known numbers of calls: of functions that end in tail calls or recurse, of two USDT probes,
 * and of system calls that nothing else here makes.
 */
/* build: -O2 -foptimize-sibling-calls */
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline, used))

static volatile long sink;

SEPARATE long leg_last(long ms)
{
	if (ms)
		usleep(ms * 1000);
	return sink = 7;
}

SEPARATE long leg_middle(long ms)
{
	sink++;
	return leg_last(ms);
}

SEPARATE long leg_first(long ms)
{
	usleep(ms * 1000);
	return leg_middle(0);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is given. */
SEPARATE long leg_nested(long depth)
{
	if (depth > 1)
		leg_nested(depth - 1);
	return sink = depth;
}

int main(void)
{
	sink = leg_first(20 + sink);
	for (int i = 0; i < 2; i++)
		sink = leg_middle(sink - 7);
	for (int i = 0; i < 4; i++)
		sink = leg_last(sink - 7);
	sink = leg_nested(sink - 2);
	for (int i = 0; i < 6; i++) {
		DTRACE_PROBE1(relay, lap, i);
		syscall(SYS_getsid, 0);
		if (sink++ % 2)
			continue;
		DTRACE_PROBE(relay, pause);
		syscall(SYS_getpgid, 0);
	}
	return 0;
}
