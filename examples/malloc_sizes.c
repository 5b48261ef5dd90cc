/*
 * The sizes that are asked of malloc().
 *
 *	bpftrace-lite run malloc_sizes -p PID
 */
#include <bpftrace-lite.h>

HIST(malloc_bytes);

SEC("entry/libc:malloc")
int ON_ENTRY(asked, size_t size)
{
	hist(malloc_bytes, size);
	return 0;
}
