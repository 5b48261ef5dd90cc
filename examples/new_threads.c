/*
 * Each call of pthread_create(), with the function that the thread will run.
 *
 *	bpftrace-lite run new_threads -g -p PID
 */
#include <bpftrace-lite.h>

EVENT(thread, { symbol_t function; });

SEC("entry/libc:pthread_create")
int ON_ENTRY(created, void *thread, void *attributes, u64 function)
{
	emit(thread, .function = function);
	return 0;
}
