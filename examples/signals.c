/*
 * Each signal that is sent, with its sender, its receiver and what became of it.
 *
 *	bpftrace-lite run signals --set only=9
 *
 * Under a target: the signals that it sends, and those that it gets from anyone.
 */
#include <bpftrace-lite.h>

#define SEND_SIG_PRIV ((void *)1)
#define SI_TIMER (-2)

enum fate {
	queued,
	ignored,
	already_pending,
	queue_full,
	queued_without_info
};

UNFILTERED();
PARAM(int, only, 0);
EVENT(signal, {
	signal_t signal;
	u32 from; /* 0 for the kernel */
	comm_t from_comm;
	u32 to;
	comm_t to_comm;
	enum fate fate;
});

SEC("raw_tp/signal_generate")
int BPF_PROG(sent, int number, struct kernel_siginfo *info, struct task_struct *receiver,
	     int to_process, int fate)
{
	/* A timer's signal comes from an interrupt, and the current task has no part in it. */
	const int code = BPF_CORE_READ(info, si_code);
	const bool from_kernel = info == SEND_SIG_PRIV || code > 0 || code == SI_TIMER;

	if (only && number != only)
		return 0;
	if (!in_target(receiver) && (from_kernel || !in_target((void *)bpf_get_current_task())))
		return 0;
	emit_with(signal, event, .signal = number, .to = task_pid(receiver), .fate = fate) {
		read_kernel_str(event->to_comm, receiver->comm);
		if (!from_kernel) {
			event->from = pid();
			read_comm(event->from_comm);
		}
	}
	return 0;
}
