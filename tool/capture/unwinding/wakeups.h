/* Unwinds the user stacks that wake-ups carry: those of the wakers, who may be outsiders. */
#pragma once

#include "capture/existing/outsiders.h"
#include "capture/plan/plan.h"
#include "capture/unwinding/unwinder.h"
#include "timeline/spans/threads/wakers.h"

struct wakeup_stacks {
	const struct catalog *catalog;
	struct unwinder *unwinder;
	struct record_sink *next;
	struct outsiders outsiders;
	struct wakers wakers;
	struct out body;
};

void wakeup_stacks_init(struct wakeup_stacks *stacks, const struct plan *plan,
			struct unwinder *unwinder, struct record_sink *next);

/* Hands a wake-up on with its chain unwound, after any records that an outside waker needs. */
int wakeup_stacks_put(struct wakeup_stacks *stacks, const struct record *record, struct error *err);

/* Takes what unwinder_follow() does. */
void wakeup_stacks_follow(struct wakeup_stacks *stacks, const struct record *record);

void wakeup_stacks_free(struct wakeup_stacks *stacks);
