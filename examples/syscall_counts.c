/*
 * System calls, counted by command and name.
 *
 *	bpftrace-lite run syscall_counts --top 20 --interval 1s
 */
#include <bpftrace-lite/toolkit.h>

struct caller {
	comm_t comm;
	syscall_t call;
};

COUNT(syscalls, struct caller);

SEC("raw_tp/sys_enter")
int BPF_PROG(enter, struct pt_regs *regs, long number)
{
	count(syscalls, comm(), native_syscall(number));
	return 0;
}
