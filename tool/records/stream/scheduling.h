/* The bodies of the private records that tell why a thread was off its CPU. */
#pragma once

#include "records/stream/private.h"
#include "records/stream/record.h"

/* It may be outside the target, where no other record names it. */
struct named_task {
	u32 pid, tid; /* 0 outside the tool's pid namespace */
	char comm[16];
};

#define WAKEUP_BY_TARGET (1U << 0) /* `current` is in the target */
#define WAKEUP_FROM_IOWAIT (1U << 1)
#define WAKEUP_BY_CURRENT (1U << 2) /* known without a stack */

/* Of a PRIVATE_WAKEUP. */
struct wakeup_body {
	struct named_task current; /* the waker, unless the stack is an interrupt's */
	u32 flags, reserved;
	u64 kernel_stack[]; /* for a waker outside the target, a user chain may follow */
};

/* Of a PRIVATE_RUN_DELAY. */
struct run_delay_body {
	struct named_task holder; /* who had the CPU for longest; no name if it was idle */
	u32 throttled, reserved;  /* its cgroup was, for most of the delay */
};

/* NULL for any other record, and for a wake-up that has no body. */
static inline const struct wakeup_body *wakeup_in(const struct record *record)
{
	return record->private_kind == PRIVATE_WAKEUP &&
			       record->body_size >= sizeof(struct wakeup_body) ?
		       record->body :
		       NULL;
}

static inline u32 wakeup_depth(const struct record *wakeup)
{
	return (wakeup->body_size - sizeof(struct wakeup_body)) / sizeof(u64);
}

static inline const struct run_delay_body *run_delay_in(const struct record *record)
{
	return record->private_kind == PRIVATE_RUN_DELAY &&
			       record->body_size >= sizeof(struct run_delay_body) ?
		       record->body :
		       NULL;
}
