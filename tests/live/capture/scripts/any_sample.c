/* A plain script, which counts samples by process and knows nothing of the target. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, __u64);
} samples SEC(".maps");

SEC("perf_event")
int sample(void *ctx)
{
	const __u32 pid = bpf_get_current_pid_tgid() >> 32;
	__u64 *count;

	bpf_map_update_elem(&samples, &pid, &(__u64){ 0 }, BPF_NOEXIST);
	count = bpf_map_lookup_elem(&samples, &pid);
	if (count)
		__sync_fetch_and_add(count, 1);
	return 0;
}
