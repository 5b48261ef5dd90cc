/*
 * New processes and threads, counted by the command that made them.
 *
 *	bpftrace-lite run fork_counts --interval 1s
 */
#include <bpftrace-lite.h>

#define CLONE_THREAD 0x10000

COUNT(processes, comm_t);
COUNT(threads, comm_t);

SEC("raw_tp/task_newtask")
int BPF_PROG(cloned, struct task_struct *child, u64 flags)
{
	if (flags & CLONE_THREAD)
		count(threads, comm());
	else
		count(processes, comm());
	return 0;
}
