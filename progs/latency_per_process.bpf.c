/* `latency --per process` */
#include "prelude.h"

struct process {
	__u32 pid;
	comm_t comm;
};

struct task_struct___latency {
	struct task_struct___latency *group_leader;
	char comm[16];
} __attribute__((preserve_access_index));

/* Threads may have names of their own. */
static __always_inline struct process current_process(void)
{
	const struct task_struct___latency *task = (void *)bpf_get_current_task();
	struct process process = { .pid = pid() };

	BPF_CORE_READ_STR_INTO(&process.comm, task, group_leader, comm);
	return process;
}

HIST(latency_ns, struct process);
#define add_latency(ns) hist(latency_ns, ns, current_process())

#include "latency.h"
