/* The programs of floor.c, in plain libbpf. Returning 0 skips perf's own handling of the hit. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

struct lseek_arguments {
	__u64 common, number, fd, offset, whence;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, 4);
	__uint(value_size, 4);
} rings SEC(".maps");

const volatile __u32 target_pid;

char LICENSE[] SEC("license") = "GPL";

SEC("tracepoint/syscalls/sys_enter_lseek")
int bare(struct lseek_arguments *ctx)
{
	__u64 payload[] = { ctx->number, ctx->fd, ctx->offset, ctx->whence };

	if (bpf_get_current_pid_tgid() >> 32 == target_pid)
		bpf_perf_event_output(ctx, &rings, BPF_F_CURRENT_CPU, payload, sizeof(payload));
	return 0;
}

SEC("tracepoint/syscalls/sys_enter_lseek")
int empty(void *ctx)
{
	return 0;
}
