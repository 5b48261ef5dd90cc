/* The source of plain-1.o: a plain libbpf script on the calls of workloads/messenger.c. */
#include <vmlinux.h>

#include <bpf/bpf_helpers.h>

#include "../scripts/message.h"

struct sent {
	u32 index;
	char text[16];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(u32));
} events SEC(".maps");

ON_MESSAGE(take)
{
	struct sent sent = { .index = ctx->index };
	const u32 size = bpf_probe_read_user_str(sent.text, sizeof(sent.text), ctx->text);

	if (sent.index == 1)
		bpf_perf_event_output(ctx, &events, BPF_F_CURRENT_CPU, &sent, sizeof(sent));
	else if (size <= sizeof(sent.text))
		bpf_perf_event_output(ctx, &events, BPF_F_CURRENT_CPU, &sent, sizeof(u32) + size);
}

char LICENSE[] SEC("license") = "GPL";
