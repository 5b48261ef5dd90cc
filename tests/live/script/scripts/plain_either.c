/* A plain libbpf script that can use either kind of buffer, by the names that bcc's tools use. */
#include <vmlinux.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "message.h"

#define __COMPAT_BPF_H /* NOLINT */

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} events SEC(".maps");

static __always_inline long submit_buf(void *ctx, void *data, __u64 size)
{
	if (!bpf_core_type_exists(struct bpf_ringbuf))
		return bpf_perf_event_output(ctx, &events, BPF_F_CURRENT_CPU, data, size);
	return bpf_ringbuf_output(&events, data, size, 0);
}

struct numbered {
	__u64 index;
};

ON_MESSAGE(sends)
{
	struct numbered event = { ctx->index };

	submit_buf(ctx, &event, sizeof(event));
}

char LICENSE[] SEC("license") = "GPL";
