/* A plain libbpf script that leaves to its loader what loaders do. */
#include <vmlinux.h>

#include <bpf/bpf_helpers.h>

#include "message.h"

struct rule {
	__u32 factor;
	char label[8];
};

struct verdict {
	__u64 product;
	char label[8];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__uint(max_entries, 2);
	__uint(pinning, LIBBPF_PIN_BY_NAME);
	__type(key, __u64);
	__type(value, struct rule);
} rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(value, struct verdict);
} verdicts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, 4);
} next SEC(".maps");

int base;

SEC("tracepoint")
int follows(void *ctx)
{
	return bpf_printk("followed");
}

ON_MESSAGE(judges)
{
	const __u64 index = ctx->index;
	const struct rule *rule = bpf_map_lookup_elem(&rules, &index);
	struct verdict verdict;

	if (!rule)
		return;
	verdict.product = base + index * rule->factor;
	__builtin_memcpy(verdict.label, rule->label, sizeof(verdict.label));
	bpf_perf_event_output(ctx, &verdicts, BPF_F_CURRENT_CPU, (void *)&verdict, sizeof(verdict));
	bpf_tail_call(ctx, &next, 0);
}

char LICENSE[] SEC("license") = "GPL";
