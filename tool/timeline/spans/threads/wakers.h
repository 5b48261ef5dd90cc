/*
 * Who or what woke a thread, from the kernel's stack at sched_waking. In an interrupt the current
 * task is a bystander, so a task is blamed only if the stack leads to its entry into the kernel.
 */
#pragma once

#include "base/containers/table.h"
#include "timeline/moment.h"

/* All zeroes is an empty one. */
struct wakers {
	struct table clues; /* by return address */
};

/* Whether the task that a wake-up's stack was taken on is its waker. */
bool wakers_blame_current(struct wakers *wakers, struct machine *machine, const u64 *kernel_stack,
			  u32 depth);

/*
 * For a PRIVATE_WAKEUP. Unless the target's own records tell more, *stack is the waker's, as valid
 * as those of machine_stack(); else it is empty.
 */
struct wait_cause wakers_explain(struct wakers *wakers, const struct moment *moment,
				 struct stack *stack);

/* For a PRIVATE_RUN_DELAY. */
struct wait_cause wakers_explain_delay(const struct run_delay_body *delay);

void wakers_free(struct wakers *wakers);
