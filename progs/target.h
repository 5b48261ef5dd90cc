/* What target.bpf.c and the tool share. */
#pragma once

#include <linux/types.h>

#define TARGET_FORK_PROGRAM btl_fork
#define TARGET_EXEC_PROGRAM btl_exec
#define TARGET_WAKEUP_PROGRAM btl_wakeup
#define TARGET_LIST_PIDS_PROGRAM btl_list_pids
#define TARGET_FIND_CGROUP_PROGRAM btl_find_cgroup
#define TARGET_WAKEUPS_MAP btl_wakeups

/* What the pid iterator writes for each process. */
struct pid_pair {
	__u32 local;  /* in the reader's pid namespace */
	__u32 global; /* in the initial one */
	__u32 level;  /* of the reader's namespace */
};
