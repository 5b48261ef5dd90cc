/* What follower.bpf.c and the tool tell each other. */
#pragma once

#include <linux/types.h>

#define FOLLOWER_MOVE_PROGRAM btl_follow_move
#define FOLLOWER_EXIT_PROGRAM btl_follow_exit
#define FOLLOWER_LIST_PROGRAM btl_follow_list
#define FOLLOWER_NEWS_MAP btl_news
#define FOLLOWER_STATE_MAP btl_follower

/*
 * The tool tags the perf events that keep a task probed, in attr.config1, which their copies
 * inherit. The high half names the run, the low bit is TAG_OWN, and the rest counts generations.
 */
#define TAG_OWN 1 /* opened for this very task, and not inherited */
#define TAG_GENERATION(tag) ((__u32)(tag) >> 1)

struct follower_state {
	__u64 tag;	/* of the current generation; 0 where events are not inherited */
	__u32 only_pid; /* if not 0, the rest of the target is to be left alone */
	__u32 janitor;	/* a process of the tool, which is never wanted */
	__u32 needs_own;
	__u64 dropped; /* news that found the ring full */
};

enum news_kind {
	NEWS_LISTED,
	NEWS_FORK,
	NEWS_EXEC,
	NEWS_MOVE, /* to another cgroup */
	NEWS_EXIT,
};

/* Bits of task_news.flags. */
#define TASK_WANTED 0x1
#define TASK_HAS_OWN 0x2
#define TASK_SWAPPABLE 0x4  /* the scheduler may swap its perf events with its parent's */
#define TASK_BORROWS_MM 0x8 /* a child of vfork() */
#define TASK_WAS_LAST 0x10  /* of its process's threads */

/* A task whose probes need attention. Ids are those of the tool's pid namespace, or 0. */
struct task_news {
	__u64 time;
	__u32 pid, tid, parent_tid;
	__u32 generation; /* the latest of the inheritable events that it has, or 0 */
	__u32 kind, flags;
};
