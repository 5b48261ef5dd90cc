/* A plain script, which knows nothing of the target. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

__u64 hits;

SEC("tracepoint/syscalls/sys_enter_lseek")
int hit(void *ctx)
{
	__sync_fetch_and_add(&hits, 1);
	return 0;
}
