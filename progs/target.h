/* What btl_list_pids writes for each process. */
#pragma once

#include <linux/types.h>

struct pid_pair {
	__u32 local;  /* in the reader's pid namespace */
	__u32 global; /* in the initial one */
	__u32 level;  /* of the reader's namespace */
};
