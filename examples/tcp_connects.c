/*
 * Outgoing TCP connections, as they are attempted.
 *
 *	bpftrace-lite run tcp_connects
 */
#include <bpftrace-lite/toolkit.h>

SEC("raw_tp/inet_sock_set_state")
int BPF_PROG(state_changed, struct sock *socket, int old_state, int new_state)
{
	struct sock_common *ends = &socket->__sk_common;
	const u16 port = bpf_ntohs(BPF_CORE_READ(ends, skc_dport));

	/* SCTP uses these states too, and MPTCP has a socket above each TCP one. */
	if (new_state != TCP_SYN_SENT || !is_tcp_socket(socket))
		return 0;
	if (BPF_CORE_READ(ends, skc_family) == AF_INET)
		printf("connect to %pI4:%u\n", BPF_CORE_READ(ends, skc_daddr), port);
	else
		printf("connect to [%pI6c]:%u\n", BPF_CORE_READ(ends, skc_v6_daddr), port);
	return 0;
}
