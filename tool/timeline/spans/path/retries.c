#include "timeline/spans/path/retries.h"

#include "base/alloc.h"

/* Waits of one thread in one place. A timer has interrupted each but the last. */
struct retries {
	const struct journal_entry *last;
	u32 timers;
	bool goes_on; /* the thread still waits there */
};

void borrow_cause(struct follower *follower, const struct journal *journal,
		  const struct journal_entry *slice, struct activity *activity)
{
	const struct journal_entry *end = journal->entries.items + journal->entries.count;

	for (const struct journal_entry *next = slice + 1;
	     !activity->cause.kind && next < end && next->state == slice->state &&
	     journal_slice_is_exact(next);
	     next++) {
		const struct activity later = follower_activity(follower, next);

		activity->cause = later.cause;
		activity->waker_stack = later.waker_stack;
	}
}

/*
 * Moves on to the next wait, if the thread only looked up from the last and went back to the same
 * place. That may lie past the visit, which a timer of the waiter's can have cut short.
 */
static bool find_retry(struct follower *follower, const struct subject *subject,
		       struct retries *retries)
{
	const struct journal *journal = subject->journal;
	const struct journal_entry *wait = retries->last, *next;
	const struct journal_entry *end = journal->entries.items + journal->entries.count;
	const struct activity first = follower_activity(follower, wait);
	u64 running = 0;

	if (first.cause.kind > WAIT_TIMER || !first.stack)
		return false;
	retries->timers += first.cause.kind == WAIT_TIMER;
	for (next = wait + 1; next < end && next->until <= follower->until; next++) {
		struct activity again;

		if (next->samples)
			continue;
		running += next->state == THREAD_RUNNING ? next->amount : 0;
		if (!journal_slice_is_exact(next) || running > wait->amount)
			return false;
		if (next->state != THREAD_BLOCKED)
			continue;
		again = follower_activity(follower, next);
		if (again.stack != first.stack || again.cause.follows_work)
			return false;
		retries->last = next;
		return true;
	}
	retries->goes_on = next == end && subject->state == THREAD_BLOCKED &&
			   !subject->cause.kind && !subject->has_woken &&
			   follower_present_stack(follower, subject) == first.stack;
	return false;
}

/* A thread's waits are asked about in order of time, so each series is walked once. */
static const struct retries *retries_from(struct follower *follower, const struct subject *subject,
					  const struct journal_entry *wait)
{
	struct retries *retries = table_get(&follower->retries, (uintptr_t)subject);

	if (!retries)
		table_put(&follower->retries, (uintptr_t)subject, retries = NEW(struct retries));
	if (!retries->last || retries->last < wait) {
		*retries = (struct retries){ .last = wait };
		while (find_retry(follower, subject, retries))
			continue;
	}
	return retries;
}

void see_through_timers(struct follower *follower, const struct subject *subject,
			const struct journal_entry *wait, struct activity *activity)
{
	const struct retries *retries = retries_from(follower, subject, wait);
	const struct activity last = follower_activity(follower, retries->last);

	if (last.cause.kind > WAIT_TIMER) {
		activity->cause = last.cause;
		activity->waker_stack = last.waker_stack;
	} else if (retries->goes_on && retries->timers == 1) {
		/* Nothing has ended the wait yet. With more timers, the thread would be polling. */
		activity->cause = (struct wait_cause){};
	}
}
