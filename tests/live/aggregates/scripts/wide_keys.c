/* Counts the keys that the workload `feed` sends, each as large as a key can be. */
#include <bpftrace-lite.h>

COUNT(
	wide, struct {
		u64 first;
		char middle[176];
		u64 last;
	});

SEC("entry/syscall:lseek")
int ON_ENTRY(take, int channel, u64 value, u32 key)
{
	if (channel >= 1000000)
		count(wide, key, "", key + 1);
	return 0;
}
