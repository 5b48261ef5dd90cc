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
	u32 flags;
	u32 address_space; /* with a user chain: changes on exec, and when the pid is reused */
	u64 chain[];	   /* the kernel's, and then perhaps that of a waker outside the target */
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

/* The chain from entry `first` on, as a sample of the current task for machine_stack(). */
static inline struct record wakeup_as_sample(const struct record *record, u32 first)
{
	static const struct perf_event_header header = { PERF_RECORD_SAMPLE,
							 .misc = PERF_RECORD_MISC_KERNEL };
	const struct wakeup_body *wakeup = record->body;

	return (struct record){
		.header = &header,
		.time = record->time,
		.pid = wakeup->current.pid,
		.tid = wakeup->current.tid,
		.callchain = wakeup->chain + first,
		.callchain_depth = wakeup_depth(record) - first,
	};
}

static inline const struct run_delay_body *run_delay_in(const struct record *record)
{
	return record->private_kind == PRIVATE_RUN_DELAY &&
			       record->body_size >= sizeof(struct run_delay_body) ?
		       record->body :
		       NULL;
}
