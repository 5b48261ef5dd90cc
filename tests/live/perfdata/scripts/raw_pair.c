/* A plain libbpf script, as perf could once run. */
#include <vmlinux.h>
#include <bpf/bpf_helpers.h>

struct pair {
	int left;
	unsigned int right;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(int));
	__uint(value_size, sizeof(int));
	__uint(max_entries, 2);
} channel SEC(".maps");

SEC("syscalls:sys_enter_lseek")
int send(void *ctx)
{
	struct pair pair = { -5, 6 };

	bpf_perf_event_output(ctx, &channel, BPF_F_CURRENT_CPU, &pair, sizeof(pair));
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
