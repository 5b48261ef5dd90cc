/* A thread's state, and why it was off its CPU. */
#pragma once

#include "records/stream/scheduling.h"

enum thread_state {
	THREAD_RUNNING,
	THREAD_WAITING, /* for a CPU */
	THREAD_BLOCKED,
	THREAD_UNSEEN, /* no context switch seen yet, or the thread is outside the target */
	THREAD_STATES
};

enum wait_kind {
	WAIT_UNKNOWN,

	/* Blocked. */
	WAIT_TIMER,
	WAIT_DISK,
	WAIT_NETWORK,
	WAIT_THREAD,  /* woken by `task`, or made by it */
	WAIT_HANDOFF, /* a request that no thread works on */

	/* Waiting for a CPU. */
	WAIT_BEHIND, /* `task` had it */
	WAIT_THROTTLED,
};

/* Compared as bytes. All zeroes is an unknown one. */
struct wait_cause {
	u16 kind;
	u8 in_target;	 /* so what `task` did is known too */
	u8 follows_work; /* the thread had woken another since its previous wait */
	struct named_task task;
};

/* For a blocked thread: timer, disk, network, thread or handoff; else NULL. */
static inline const char *wait_name(enum wait_kind kind)
{
	static const char *const names[] = {
		NULL, "timer", "disk", "network", "thread", "handoff"
	};

	return kind < ARRAY_SIZE(names) ? names[kind] : NULL;
}
