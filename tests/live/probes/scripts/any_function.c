/* A function's arguments and result, wherever --attach aims it. */
#include <bpftrace-lite.h>

EVENT(entered, { s64 arguments[6]; });
EVENT(left, { s64 result; });

SEC("entry")
int ON_ENTRY(enter, long a, long b, long c)
{
	emit(entered, .arguments = { a, b, c });
	return 0;
}

SEC("?entry")
int ON_ENTRY(six, long a, long b, long c, long d, long e, long f)
{
	emit(entered, .arguments = { a, b, c, d, e, f });
	return 0;
}

SEC("return")
int ON_RETURN(leave, long result)
{
	emit(left, .result = result);
	return 0;
}
