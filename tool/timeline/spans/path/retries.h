/* Waits that were cut in parts, of which only the last has the true cause. */
#pragma once

#include "timeline/spans/path/follower.h"

/* The edge of a span cuts a wait in two. */
void borrow_cause(struct follower *follower, const struct journal *journal,
		  const struct journal_entry *slice, struct activity *activity);

/* A timer that only interrupts a wait, as a deadlock check does, is not its cause. */
void see_through_timers(struct follower *follower, const struct subject *subject,
			const struct journal_entry *wait, struct activity *activity);
