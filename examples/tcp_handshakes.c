/*
 * How long outgoing TCP connections take to open, or to fail.
 *
 *	bpftrace-lite run tcp_handshakes --set min_us=50000
 */
#include <bpftrace-lite/toolkit.h>

struct attempt {
	u64 start;
	u32 tid;
	comm_t comm;
};

/* The answer arrives in an interrupt. */
UNFILTERED();
PARAM(u64, min_us, 0);
TABLE(attempts, struct sock *, struct attempt, 65536);
HIST(handshake_ns);
EVENT(handshake, {
	comm_t comm;
	subject_t tid;
	SOCKET_ENDS;
	bool established;
});

SEC("raw_tp/inet_sock_set_state")
int BPF_PROG(state_changed, struct sock *socket, int old_state, int new_state)
{
	const u64 now = bpf_ktime_get_ns();
	struct attempt attempt = { now, tid(), comm() };

	if (new_state == TCP_SYN_SENT) {
		if (is_tcp_socket(socket) && in_target((void *)bpf_get_current_task()))
			table_put(attempts, &socket, &attempt);
		return 0;
	}
	if (old_state != TCP_SYN_SENT || !table_take(attempts, &socket, &attempt))
		return 0;
	if (new_state != TCP_CLOSE)
		hist(handshake_ns, now - attempt.start);
	if (now - attempt.start >= min_us * 1000 || new_state == TCP_CLOSE)
		emit_span_with(handshake, now - attempt.start, event, .comm = attempt.comm,
			       .tid = attempt.tid, .established = new_state != TCP_CLOSE)
			read_socket_ends(event, socket);
	return 0;
}
