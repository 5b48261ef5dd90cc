/*
 * Each TCP connection as it closes, with its lifetime and its traffic.
 *
 *	bpftrace-lite run tcp_lives
 *
 * A life begins at connect() or accept(), so connections from before the run are left out.
 */
#include <bpftrace-lite/toolkit.h>

struct birth {
	u64 time;
	u32 tid;
	bool outgoing;
	comm_t comm;
};

/* A connection often ends in an interrupt. */
UNFILTERED();
TABLE(connections, struct sock *, struct birth, 262144);
EVENT(connection, {
	comm_t comm;
	subject_t tid;
	SOCKET_ENDS;
	bool outgoing;
	bytes_t sent, received;
	u32 retransmits;
});

static void born(struct sock *socket, bool outgoing)
{
	const struct birth birth = { bpf_ktime_get_ns(), tid(), outgoing, comm() };

	if (in_target((void *)bpf_get_current_task()))
		table_put(connections, &socket, &birth);
}

static void died(void *ctx, struct sock *socket)
{
	struct tcp_sock *tcp = (void *)socket;
	/* TCP counts a FIN as a byte. */
	const bool got_fin = BPF_CORE_READ(socket, __sk_common.skc_flags) >> SOCK_DONE & 1;
	struct birth birth;

	if (!table_take(connections, &socket, &birth))
		return;
	emit_span_with(connection, bpf_ktime_get_ns() - birth.time, event, .comm = birth.comm,
		       .tid = birth.tid, .outgoing = birth.outgoing,
		       .sent = BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans),
		       .received = BPF_CORE_READ(tcp, bytes_received) - got_fin,
		       .retransmits = BPF_CORE_READ(tcp, total_retrans))
		read_socket_ends(event, socket);
}

SEC("return/syscall:accept*")
int ON_RETURN(accepted, long fd)
{
	struct sock *socket = accepted_tcp_socket(fd);

	if (!socket)
		return 0;
	born(socket, false);
	/* The peer may have reset it while it was queued. */
	if (BPF_CORE_READ(socket, __sk_common.skc_state) == TCP_CLOSE)
		died(ctx, socket);
	return 0;
}

SEC("raw_tp/inet_sock_set_state")
int BPF_PROG(state_changed, struct sock *socket, int old_state, int new_state)
{
	if (new_state == TCP_SYN_SENT && is_tcp_socket(socket))
		born(socket, true);
	else if (new_state == TCP_CLOSE)
		died(ctx, socket);
	return 0;
}
