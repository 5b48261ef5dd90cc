/*
 * The accept queue that each SYN finds, on the whole machine. Needs kprobes or fentry.
 *
 *	bpftrace-lite run tcp_backlog --interval 10s
 *
 * A SYN that finds the queue full is dropped, and its client waits a second to try again.
 */
#include <bpftrace-lite.h>

struct listener {
	u16 port;
	u32 limit;
};

UNFILTERED();
HIST(queued, struct listener);
COUNT(found_full, struct listener);

SEC("entry/tcp_conn_request")
int ON_ENTRY(syn_arrived, void *operations, void *family_operations, struct sock *socket)
{
	const u16 port = BPF_CORE_READ(socket, __sk_common.skc_num);
	const u32 length = BPF_CORE_READ(socket, sk_ack_backlog);
	const u32 limit = BPF_CORE_READ(socket, sk_max_ack_backlog);

	hist(queued, length, port, limit);
	if (length > limit)
		count(found_full, port, limit);
	return 0;
}
