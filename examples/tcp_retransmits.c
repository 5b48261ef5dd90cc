/*
 * Each TCP segment that is sent again, on the whole machine.
 *
 *	bpftrace-lite run tcp_retransmits
 */
#include <bpftrace-lite/toolkit.h>

/* The kernel's enum has no name to declare a field by. */
enum state {
	ESTABLISHED = TCP_ESTABLISHED,
	SYN_SENT,
	SYN_RECV,
	FIN_WAIT1,
	FIN_WAIT2,
	CLOSE_WAIT = TCP_CLOSE_WAIT,
	LAST_ACK,
	CLOSING = TCP_CLOSING
};

/* Where this has `err`, the tracepoint has it too, and also fires for attempts that failed. */
struct trace_event_raw_tcp_retransmit_skb___newer {
	int err;
} __attribute__((preserve_access_index));

/* Timers and arriving packets cause them, whichever task is running. */
UNFILTERED();
EVENT(retransmit, {
	SOCKET_ENDS;
	enum state state;
});

SEC("raw_tp/tcp_retransmit_skb")
int BPF_PROG(segment, struct sock *socket)
{
	const struct trace_event_raw_tcp_retransmit_skb___newer *newer = NULL;

	if (bpf_core_field_exists(newer->err) && (int)ctx[2])
		return 0;
	emit_with(retransmit, event, .state = BPF_CORE_READ(socket, __sk_common.skc_state))
		read_socket_ends(event, socket);
	return 0;
}

SEC("raw_tp/tcp_retransmit_synack")
int BPF_PROG(answer, struct sock *listener, struct request_sock *request)
{
	emit_with(retransmit, event, .state = SYN_RECV)
		read_socket_ends(event, request);
	return 0;
}
