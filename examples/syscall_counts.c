/*
 * System calls, counted by command and number.
 *
 *	bpftrace-lite run syscall_counts.c --top 20 --interval 1s
 */
#include <bpftrace-lite.h>

struct caller {
	comm_t comm;
	long number;
};

COUNT(syscalls, struct caller);

SEC("raw_tp/sys_enter")
int BPF_PROG(enter, struct pt_regs *regs, long number)
{
	count(syscalls, comm(), number);
	return 0;
}
