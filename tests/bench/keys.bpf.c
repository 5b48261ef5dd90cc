/* Aggregates with a key for each offset; the benchmark picks with --only. */
#include <bpftrace-lite.h>

COUNT(calls, u64);
HIST(sizes, u64);

SEC("entry/syscall:lseek")
int ON_ENTRY(counts, int fd, u64 offset)
{
	count(calls, offset);
	return 0;
}

SEC("entry/syscall:lseek")
int ON_ENTRY(histograms, int fd, u64 offset)
{
	hist(sizes, offset * 7919 % 10007, offset);
	return 0;
}
