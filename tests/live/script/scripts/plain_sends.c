/* A plain libbpf script on the UAPI headers, with the usual ways of sending. */
#include <linux/bpf.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "message.h"

struct connection {
	__u16 family, port;
	__u8 address[16];
	__u8 task[4];
	int result;
	__u64 took_us;
};

struct packed {
	__u8 tag;
	__u32 value;
} __attribute__((packed));

struct command {
	__u32 index;
	char words[64];
};

struct hidden {
	__u32 a, b, c;
};

#define EVENT_ARRAY(name)                                    \
	struct {                                             \
		__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); \
		__uint(key_size, sizeof(__u32));             \
		__uint(value_size, sizeof(__u32));           \
	} name SEC(".maps")

EVENT_ARRAY(events);
EVENT_ARRAY(commands);
EVENT_ARRAY(opaque);

static __always_inline void send_opaque(void *ctx, void *data, __u64 size)
{
	bpf_perf_event_output(ctx, &opaque, BPF_F_CURRENT_CPU, data, size);
}

static __always_inline void send_to(void *ctx, void *map, struct packed *packed)
{
	bpf_perf_event_output(ctx, map, BPF_F_CURRENT_CPU, packed, sizeof(*packed));
}

ON_MESSAGE(sends)
{
	struct connection connection = { 2, bpf_htons(80), { 10, 0, 0, 1, 9 }, "abc", -2, 1500 };
	struct command command = { ctx->index, "ls\0" };
	struct hidden hidden = { 1, 2, 3 };
	struct packed packed = { 1, 0xffffffff };
	const __u64 size = 4 + 3 + bpf_probe_read_user_str(command.words + 3, 32, ctx->text);

	bpf_perf_event_output(ctx, &events, BPF_F_CURRENT_CPU, &connection, sizeof(connection));
	send_to(ctx, &events, &packed);
	send_opaque(ctx, &hidden, sizeof(hidden));
	command.words[40] = 'x';
	if (size <= sizeof(command))
		bpf_perf_event_output(ctx, &commands, BPF_F_CURRENT_CPU, &command, size);
}

char LICENSE[] SEC("license") = "GPL";
