/*
 * Keeps btl_control.pids, the set of the target's processes. Every new process takes its parent's
 * bit, set or clear, so a reused pid needs no hook on exit. Raw tracepoints hide nothing from other
 * perf users, and detach at once.
 */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include <bpftrace-lite/tasks.h>
#include "scheduler.h"
#include "target.h"
#include "task_hook.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct mm_struct {
	unsigned long task_size;
};

struct task_struct {
	int pid, tgid;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct perf_event_context *perf_event_ctxp;
};

/* Before Linux 6.2. */
struct task_struct___two_contexts {
	struct perf_event_context *perf_event_ctxp[2];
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

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct target_state);
} TARGET_STATE_MAP SEC(".maps");

/* The same set by the ids of the tool's pid namespace, which records have. The tool sizes it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} TARGET_LOCAL_PIDS_MAP SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 << 10);
} TARGET_BARE_TASKS_MAP SEC(".maps");

/* Wakes the side-band thread for a new process or program: see capture/sideband/doze.h. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} TARGET_BELL_MAP SEC(".maps");

static __always_inline void ring_bell(__u32 pid)
{
	bpf_ringbuf_output(&TARGET_BELL_MAP, &pid, sizeof(pid), 0);
}

static __always_inline struct target_state *get_state(void)
{
	return bpf_map_lookup_elem(&TARGET_STATE_MAP, &(__u32){ 0 });
}

static __always_inline void set_bit(__u64 *word, __u32 pid, int member)
{
	const __u64 bit = 1ULL << pid % 64;

	/* Nobody else changes this bit now, and every JIT has an atomic add. */
	if (!(*word & bit) != !member)
		__sync_fetch_and_add(word, member ? bit : -bit);
}

static __always_inline void set_member(volatile struct btl_control *control,
				       const struct task_struct *task, __u32 pid, int member)
{
	__u32 local, index;
	__u64 *word;

	set_bit((__u64 *)&control->pids[pid / 64 % (BTL_MAX_PIDS / 64)], pid, member);
	if (!control->pid_namespace_level)
		return;
	local = task_pid(task);
	index = local / 64;
	word = bpf_map_lookup_elem(&TARGET_LOCAL_PIDS_MAP, &index);
	if (local && word)
		set_bit(word, local, member);
}

static __always_inline int has_perf_events(const struct task_struct *task)
{
	const struct task_struct___two_contexts *older = (const void *)task;

	if (bpf_core_field_exists(task->perf_event_ctxp))
		return !!BPF_CORE_READ(task, perf_event_ctxp);
	return BPF_CORE_READ(older, perf_event_ctxp[0]) || BPF_CORE_READ(older, perf_event_ctxp[1]);
}

static __always_inline void report_if_bare(struct target_state *state,
					   const struct task_struct *task)
{
	struct bare_task bare = {};

	if (!state->has_thread_events || has_perf_events(task))
		return;
	bare.since = bpf_ktime_get_ns();
	bare.tid = task_tid(task);
	if (bpf_ringbuf_output(&TARGET_BARE_TASKS_MAP, &bare, sizeof(bare), 0))
		state->bare_tasks_dropped = 1;
}

TASK_HOOK(sched_process_fork, TARGET_FORK_PROGRAM)
{
	volatile struct btl_control *control = btl_control_block();
	struct target_state *state = get_state();
	const struct task_struct *child = (const void *)ctx->args[1];
	const __u32 parent_pid = bpf_get_current_pid_tgid() >> 32;
	const __u32 child_pid = BPF_CORE_READ(child, tgid);
	int member;

	if (!control || !state)
		return 0;
	member = btl_has_bit(control->pids, BTL_MAX_PIDS, parent_pid);
	if (child_pid != parent_pid) {
		member = member && !state->no_inherit;
		set_member(control, child, child_pid, member);
		if (member)
			ring_bell(child_pid);
	}
	if (member)
		report_if_bare(state, child);
	return 0;
}

TASK_HOOK(sched_process_exec, TARGET_EXEC_PROGRAM)
{
	volatile struct btl_control *control = btl_control_block();
	struct target_state *state = get_state();
	const struct task_struct *task = (const void *)ctx->args[0];
	const __u32 pid = bpf_get_current_pid_tgid() >> 32;

	if (!control || !state)
		return 0;
	if (pid == control->exec_pid) {
		state->exec_time = bpf_ktime_get_ns();
		set_member(control, task, pid, 1);
		control->exec_pid = 0;
	}
	if (!in_target(task))
		return 0;
	ring_bell(pid);
	report_if_bare(state, task);
	if (BPF_CORE_READ(task, mm, task_size) <= 1ULL << 32)
		state->ran_32_bit = 1;
	return 0;
}

/* On an event for a whole CPU. The kernel drops the sample, before it takes any stack, on 0. */
SEC("perf_event")
int TARGET_FILTER_PROGRAM(void *ctx)
{
	return btl_wanted();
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
