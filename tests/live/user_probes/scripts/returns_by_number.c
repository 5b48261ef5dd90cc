/* Counts the entries and returns of functions that take their own number, and return it. */
#include <bpftrace-lite.h>

COUNT(entries, int);
COUNT(returns, int);

SEC("entry")
int ON_ENTRY(enter, int number)
{
	count(entries, number);
	return 0;
}

SEC("return")
int ON_RETURN(leave, int number)
{
	count(returns, number);
	return 0;
}
