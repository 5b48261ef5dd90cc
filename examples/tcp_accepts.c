/*
 * Incoming TCP connections, as they are accepted.
 *
 *	bpftrace-lite run tcp_accepts
 */
#include <bpftrace-lite/toolkit.h>

EVENT(accepted, {
	SOCKET_ENDS;
	u32 fd;
	u32 still_queued;
});

SEC("return/syscall:accept*")
int ON_RETURN(leave, long fd)
{
	struct sock *socket = is_traced() ? accepted_tcp_socket(fd) : NULL;
	struct socket *listener;

	if (!socket)
		return 0;
	listener = BPF_CORE_READ(file_of_fd(syscall_argument(0)), private_data);
	emit_with(accepted, event, .fd = fd,
		  .still_queued = BPF_CORE_READ(listener, sk, sk_ack_backlog))
		read_socket_ends(event, socket);
	return 0;
}
