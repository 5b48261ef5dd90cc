/* Task ids in the tool's pid namespace, tests for the run's target, and exit(). */
#pragma once

#include "control.h"
#include "macros.h"

/* Only the members needed here. CO-RE matches them to the kernel's at load time. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common___btl_ids {
	unsigned int inum;
};

struct pid_namespace___btl_ids {
	struct ns_common___btl_ids ns;
};

struct upid___btl_ids {
	int nr;
	struct pid_namespace___btl_ids *ns;
};

struct pid___btl_ids {
	unsigned int level;
	struct upid___btl_ids numbers[];
};

struct kernfs_node___btl_ids {
	__u64 id;
};

struct cgroup___btl_ids {
	int level;
	struct kernfs_node___btl_ids *kn;
	__u64 ancestor_ids[1]; /* before Linux 6.1 */
	struct cgroup___btl_ids *ancestors[];
};

struct css_set___btl_ids {
	struct cgroup___btl_ids *dfl_cgrp;
};

struct task_struct___btl_ids {
	int pid, tgid;
	struct task_struct___btl_ids *group_leader;
	struct pid___btl_ids *thread_pid;
	struct css_set___btl_ids *cgroups;
};
#pragma clang attribute pop

/* The id of a task's process or thread in the tool's pid namespace; 0 if it has none there. */
static __always_inline __u32 btl_task_id(const void *any_task, int of_process)
{
	volatile struct btl_control *control = btl_control_block();
	const struct task_struct___btl_ids *task = any_task;
	const struct upid___btl_ids *number;
	const struct pid___btl_ids *ids;
	__u32 level;

	if (!control)
		return 0;
	level = control->pid_namespace_level;
	if (!level)
		return of_process ? BPF_CORE_READ(task, tgid) : BPF_CORE_READ(task, pid);
	if (of_process)
		task = BPF_CORE_READ(task, group_leader);
	ids = BPF_CORE_READ(task, thread_pid);
	if (BPF_CORE_READ(ids, level) < level)
		return 0;
	number = (void *)&ids->numbers + level * bpf_core_type_size(struct upid___btl_ids);
	if (BPF_CORE_READ(number, ns, ns.inum) != control->pid_namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

static __always_inline __u32 btl_current_id(int of_process)
{
	volatile struct btl_control *control = btl_control_block();

	if (control && control->pid_namespace_level)
		return btl_task_id((void *)bpf_get_current_task(), of_process);
	return bpf_get_current_pid_tgid() >> (of_process ? 32 : 0);
}

#define pid() btl_current_id(1)
#define tid() btl_current_id(0)
#define task_pid(task) btl_task_id(task, 1)
#define task_tid(task) btl_task_id(task, 0)

/* Opts the script out of the target filter: its calls act for every task, even the tool. */
#define UNFILTERED() const volatile __u32 BTL_UNFILTERED_CONSTANT BTL_NOTE = 1

static __always_inline int btl_in_cgroup(const struct task_struct___btl_ids *task, __u32 level,
					 __u64 id)
{
	const struct cgroup___btl_ids *group = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	if ((__u32)BPF_CORE_READ(group, level) < level)
		return 0;
	if (bpf_core_field_exists(group->ancestor_ids)) {
		__u64 found = 0;

		bpf_probe_read_kernel(&found, sizeof(found),
				      (void *)&group->ancestor_ids + level * sizeof(found));
		return found == id;
	}
	bpf_probe_read_kernel(&group, sizeof(group),
			      (void *)&group->ancestors + level * sizeof(group));
	return BPF_CORE_READ(group, kn, id) == id;
}

/* Whether a task belongs to the run's target. With no target, every task but the tool does. */
static __always_inline int btl_in_target(const void *any_task)
{
	volatile struct btl_control *control = btl_control_block();
	const struct task_struct___btl_ids *task = any_task;
	const __u32 process = BPF_CORE_READ(task, tgid);
	__u32 filter;

	if (!control || (process == control->self_pid && !control->include_self))
		return 0;
	filter = control->filter;
	if (filter & BTL_BY_PID && !btl_has_bit(control->pids, BTL_MAX_PIDS, process))
		return 0;
	return !(filter & BTL_BY_CGROUP) ||
	       btl_in_cgroup(task, control->cgroup_level, control->cgroup_id);
}

#define in_target(task) btl_in_target(task)

static __always_inline void btl_exit(void)
{
	volatile struct btl_control *control = btl_control_block();

	if (!control || !btl_wanted())
		return;
	control->filter |= BTL_STOPPED;
	control->exit_requested = 1;
}

/* Ends the run. With arguments the name is left alone, so a program may still be called exit. */
#define exit(...) btl_first(__VA_OPT__(exit(__VA_ARGS__), ) btl_exit(), )
#define btl_first(...) btl_first_of(__VA_ARGS__)
#define btl_first_of(first, ...) first
