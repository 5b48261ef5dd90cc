/* What target.bpf.c and the tool share. */
#pragma once

#include <linux/types.h>

#define TARGET_FORK_PROGRAM btl_fork
#define TARGET_EXEC_PROGRAM btl_exec
#define TARGET_FILTER_PROGRAM btl_filter
#define TARGET_LIST_PIDS_PROGRAM btl_list_pids
#define TARGET_FIND_CGROUP_PROGRAM btl_find_cgroup
#define TARGET_STATE_MAP btl_target
#define TARGET_LOCAL_PIDS_MAP btl_local_pids
#define TARGET_BARE_TASKS_MAP btl_bare_tasks
#define TARGET_BELL_MAP btl_bell

struct target_state {
	__u64 exec_time;	 /* of COMMAND; all ones until then */
	__u32 no_inherit;	 /* new processes stay outside the target */
	__u32 has_thread_events; /* so the tool must hear of each bare task */
	__u32 bare_tasks_dropped;
	__u32 ran_32_bit;
};

/* A task of the target that has no perf events: a set-uid exec took them from it or its parent. */
struct bare_task {
	__u64 since;
	__u32 tid;
	__u32 reserved;
};

/* What the pid iterator writes for each process. */
struct pid_pair {
	__u32 local;  /* in the reader's pid namespace */
	__u32 global; /* in the initial one */
	__u32 level;  /* of the reader's namespace */
};
