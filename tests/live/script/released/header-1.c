/* The source of header-N.o. It uses each part of the ABI, on the calls of workloads/messenger.c. */
#include <bpftrace-lite.h>

PARAM(u32, factor, 1);
EVENT(shown, {
	hex_t hex;
	duration_t time;
	bytes_t bytes;
	errno_t error;
	ipv4_t address;
	port_t port;
	comm_t comm;
});
EVENT(large, { char text[1024]; });
EVENT(call, { errno_t result; });
STOPWATCH(in_call);
HIST(indexes);
LINEAR_HIST(linear, 0, 4, 2);
SUM(
	padded, struct {
		u8 odd;
		u32 zero;
	});
COUNT(paths, callstack_t);
COUNT(full, u32);
COUNTER(clock, "cpu-clock");

BEGIN(begin)
{
	printf("%s %u\n", "factor", factor);
}

SEC("entry/syscall:lseek")
int ON_ENTRY(enter, int fd, const char *text, u32 index)
{
	if (fd != -1)
		return 0;
	stopwatch_start(in_call);
	counter_start(clock);
	if (index == 1) {
		emit(shown, 255, 1500, 4096, -2, bpf_htonl(0x0a000001), bpf_htons(443), comm());
		emit_with(large, event)
			read_user_str(event->text, text);
	}
	hist(indexes, index * factor);
	hist(linear, index);
	sum(padded, index, index & 1, 0);
	count(paths, user_stack());
	count(full, index);
	return 0;
}

SEC("return/syscall:lseek")
int ON_RETURN(leave, long result)
{
	u64 ns, ticks;

	if (stopwatch_stop(in_call, &ns) && counter_stop(clock, &ticks))
		emit_span(call, ns, .result = result);
	return 0;
}

SEC("entry/libc:prctl")
int ON_ENTRY(renaming, int option, const char *name)
{
	printf("prctl(%d, %s)\n", option, user_str(name));
	return 0;
}
