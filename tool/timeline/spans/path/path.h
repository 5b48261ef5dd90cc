/*
 * The critical path of a stretch of a thread's time. Where the thread was blocked until another one
 * woke it, the time is that one's, hop after hop.
 */
#pragma once

#include "timeline/spans/path/functions.h"
#include "timeline/spans/path/span_notes.h"

/* Past this many wakers, a wait is left as one for a thread. */
#define PATH_HOPS_MAX 64

/* What one thread was doing. A path stores each once. */
struct activity {
	const struct activity *waiter; /* blocked meanwhile, until this thread woke it; or NULL */
	struct named_task thread;
	enum thread_state state;
	struct wait_cause cause;
	const struct interned *stack, *waker_stack; /* for functions_frames() */
	const struct span_note *span;		    /* a waker's own, or NULL */
};

struct path_step {
	u64 start, ns;
	const struct activity *activity;
};

/* All zeroes is an empty one. */
struct critical_path {
	VEC(struct path_step) steps; /* in order, with no gaps */
	struct intern activities;
	struct table spans; /* its shares of struct span_note, by address */
};

static inline u32 activity_hops(const struct activity *activity)
{
	u32 hops = 0;

	while ((activity = activity->waiter))
		hops++;
	return hops;
}

/* Returns the path's copy. Its padding is ignored. */
const struct activity *path_activity(struct critical_path *path, const struct activity *activity);

/* Joins each step to the one before it, if they are of one activity. */
void path_merge_steps(struct critical_path *path);

void path_free(struct critical_path *path);
