/* A plain libbpf script for the BPF ring buffer. The first letter of a message picks what it does.
 */
#include <vmlinux.h>

#include <bpf/bpf_helpers.h>

#include "message.h"

/* The first two have one size, so only the call that submits can tell them apart. */
struct opened {
	__u32 index, flags;
};

struct closed {
	__s64 result;
};

struct named {
	__u32 index;
	char text[1001];
} __attribute__((packed));

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} files SEC(".maps"), names SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__type(value, struct opened);
} dynamic SEC(".maps");

int refusals;

static __always_inline void hold_three(const struct message *message)
{
	struct opened *opened = bpf_ringbuf_reserve(&files, sizeof(*opened), 0);
	struct closed *closed;
	struct named *named;

	if (!opened)
		return;
	closed = bpf_ringbuf_reserve(&files, sizeof(*closed), 0);
	named = bpf_ringbuf_reserve(&names, sizeof(*named), 0);
	opened->index = message->index;
	if (named) {
		named->index = message->index;
		bpf_probe_read_user_str(named->text, sizeof(named->text), message->text);
	}
	if (closed) {
		closed->result = -1;
		bpf_ringbuf_submit(closed, 0);
	}
	bpf_ringbuf_submit(opened, BPF_RB_FORCE_WAKEUP);
	if (named)
		bpf_ringbuf_submit(named, 0);
}

static long discard(__u64 index, void *unused)
{
	struct opened *opened = bpf_ringbuf_reserve(&files, sizeof(*opened), 0);

	if (!opened)
		return 1;
	*opened = (struct opened){ -1, -1 };
	bpf_ringbuf_discard(opened, 0);
	return 0;
}

/* The kernel would refuse this. It stands for tasks that are preempted with a reservation. */
static long hoard(__u64 index, void *unused)
{
	if (!bpf_ringbuf_reserve(&files, sizeof(struct opened), 0))
		refusals++;
	return 0;
}

static __always_inline void send_dynamic(__u32 index, __u32 size, bool keep)
{
	struct bpf_dynptr record;

	if (bpf_ringbuf_reserve_dynptr(&dynamic, size, 0, &record) || !keep) {
		bpf_ringbuf_discard_dynptr(&record, 0);
		return;
	}
	bpf_dynptr_write(&record, 0, &index, sizeof(index), 0);
	bpf_ringbuf_submit_dynptr(&record, 0);
}

static long flood(__u64 index, void *unused)
{
	struct closed closed = { (__s64)index };

	bpf_ringbuf_output(&files, &closed, sizeof(closed), 0);
	return 0;
}

ON_MESSAGE(sends)
{
	char letter = 0;

	bpf_probe_read_user(&letter, 1, ctx->text);
	if (letter == 't')
		hold_three(ctx);
	else if (letter == 'd')
		bpf_loop(100, discard, NULL, 0);
	else if (letter == 'h')
		bpf_loop(20, hoard, NULL, 0);
	else if (letter == 'f')
		bpf_loop(5000, flood, NULL, 0);
	else
		send_dynamic(ctx->index, letter == 'x' ? 40000 : 15 + ctx->index, letter != 'n');
}

char LICENSE[] SEC("license") = "GPL";
