/*
 * Keeps btl_control.pids, the set of the target's processes. Every new process takes its parent's
 * bit, set or clear, so a reused pid needs no hook on exit. Raw tracepoints hide nothing from other
 * perf users, and detach at once.
 */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include <bpftrace-lite/tasks.h>
#include "target.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct task_struct {
	int pid, tgid;
	struct pid *thread_pid;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};
#pragma clang attribute pop

#define CGROUP_DEPTH_MAX 64

char LICENSE[] SEC("license") = "Dual BSD/GPL";

static __always_inline void set_member(volatile struct btl_control *control, __u32 pid, int member)
{
	__u64 *word = (__u64 *)&control->pids[pid / 64 % (BTL_MAX_PIDS / 64)];
	const __u64 bit = 1ULL << pid % 64;

	/* Nobody else changes this bit now, and every JIT has an atomic add. */
	if (!(*word & bit) != !member)
		__sync_fetch_and_add(word, member ? bit : -bit);
}

SEC("raw_tp/sched_process_fork")
int TARGET_FORK_PROGRAM(struct bpf_raw_tracepoint_args *ctx)
{
	volatile struct btl_control *control = btl_control_block();
	const struct task_struct *child = (const void *)ctx->args[1];
	const __u32 parent_pid = bpf_get_current_pid_tgid() >> 32;
	const __u32 child_pid = BPF_CORE_READ(child, tgid);

	if (control && child_pid != parent_pid)
		set_member(control, child_pid,
			   btl_has_bit(control->pids, BTL_MAX_PIDS, parent_pid));
	return 0;
}

SEC("raw_tp/sched_process_exec")
int TARGET_EXEC_PROGRAM(void *ctx)
{
	volatile struct btl_control *control = btl_control_block();
	const __u32 pid = bpf_get_current_pid_tgid() >> 32;

	if (control && pid == control->exec_pid) {
		set_member(control, pid, 1);
		control->exec_pid = 0;
	}
	return 0;
}

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} TARGET_WAKEUPS_MAP SEC(".maps");

/* For --off-cpu. It runs on the waker, where an event that follows the target would not see it. */
SEC("raw_tp/sched_wakeup")
int TARGET_WAKEUP_PROGRAM(struct bpf_raw_tracepoint_args *ctx)
{
	const void *task = (const void *)ctx->args[0];
	__u32 woken;

	if (!in_target(task))
		return 0;
	woken = task_tid(task);
	if (woken)
		bpf_perf_event_output(ctx, &TARGET_WAKEUPS_MAP, BPF_F_CURRENT_CPU, &woken,
				      sizeof(woken));
	return 0;
}

/* Lists the processes of the reader's pid namespace. */
SEC("iter/task")
int TARGET_LIST_PIDS_PROGRAM(struct bpf_iter__task *ctx)
{
	const struct task_struct *reader = (const void *)bpf_get_current_task();
	const struct task_struct *task = ctx->task;
	struct pid_pair pair;
	struct pid *ids;

	if (!task || task->pid != task->tgid)
		return 0;
	pair.level = BPF_CORE_READ(reader, thread_pid, level);
	pair.global = task->tgid;
	ids = BPF_CORE_READ(task, thread_pid);
	bpf_probe_read_kernel(&pair.local, sizeof(pair.local),
			      (char *)ids + bpf_core_field_offset(struct pid, numbers) +
				      pair.level * bpf_core_type_size(struct upid));
	bpf_seq_write(ctx->meta->seq, &pair, sizeof(pair));
	return 0;
}

/* Run by the tool: the level of its ancestor cgroup that has this id, or -1. */
SEC("raw_tp")
int TARGET_FIND_CGROUP_PROGRAM(struct bpf_raw_tracepoint_args *ctx)
{
	for (int level = 0; level < CGROUP_DEPTH_MAX; level++)
		if (bpf_get_current_ancestor_cgroup_id(level) == ctx->args[0])
			return level;
	return -1;
}
