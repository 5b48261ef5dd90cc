#include "timeline/spans/path/walk.h"

#include "timeline/spans/path/retries.h"

static const struct span_note *span_at(struct subject *subject, u64 time)
{
	const struct span_note *closed = span_notes_find(&subject->notes, time);
	struct span *innermost = NULL;

	if (closed)
		return closed;
	vec_for_each(span, &subject->open)
		if ((*span)->start <= time && (!innermost || (*span)->start > innermost->start))
			innermost = *span;
	return innermost ? span_note_of(innermost) : NULL;
}

static bool is_waiting(const struct activity *activity, u32 tid)
{
	while (activity && activity->thread.tid != tid)
		activity = activity->waiter;
	return activity;
}

/* Takes the visit up to `until`, as the activity or as what its waker did. */
static void advance(struct follower *follower, struct visit *visit, struct activity activity,
		    u64 until, bool may_follow)
{
	struct critical_path *path = follower->path;
	const u64 from = visit->from;
	struct subject *waker = NULL;
	const struct activity *kept;

	until = MIN(until, visit->until);
	if (until <= from)
		return;
	visit->from = until;
	if (may_follow && activity.cause.in_target && visit->hops < PATH_HOPS_MAX)
		waker = table_get(&follower->join->subjects, activity.cause.task.tid);
	activity.waiter = visit->waiter;
	activity.cause.follows_work = false;
	if (visit->waiter)
		activity.span = span_at(visit->subject, from + (until - from) / 2);
	kept = path_activity(path, &activity);
	if (waker && !is_waiting(kept, waker->tid)) {
		walk_visit(follower,
			   (struct visit){ waker, kept, visit->hops + 1, from, .until = until });
		return;
	}
	if (activity.state == THREAD_RUNNING && !activity.stack)
		vec_push(&follower_runner(follower, activity.thread.tid)->unsampled,
			 path->steps.count);
	vec_push(&path->steps, (struct path_step){ from, until - from, kept });
}

static void take_slice(struct follower *follower, struct visit *visit,
		       const struct journal_entry *slice, u64 until)
{
	struct activity activity = follower_activity(follower, slice);
	bool may_follow = journal_slice_is_exact(slice);

	if (slice->state == THREAD_BLOCKED || slice->state == THREAD_WAITING)
		borrow_cause(follower, visit->subject->journal, slice, &activity);
	if (slice->state == THREAD_BLOCKED && may_follow)
		see_through_timers(follower, visit->subject, slice, &activity);
	/* Before its birth a waker's time is its maker's, unless the id was another's then. */
	if (slice->state == THREAD_UNSEEN)
		may_follow &= visit->waiter && until <= visit->until;
	advance(follower, visit, activity, until, may_follow);
}

/*
 * A full journal has added these up, so their order is made up and wakers are not followed. A visit
 * that has only part of the group gets that share of each, and an instant the one that it falls on.
 */
static void take_summed_group(struct follower *follower, struct visit *visit,
			      const struct journal_entry *first, const struct journal_entry *end)
{
	const u64 from = visit->from, part = MIN(first->until, visit->until) - from;
	const u64 whole = MAX(first->until - first->from, 1);
	u64 sum = 0, running = 0, samples = 0;

	for (const struct journal_entry *entry = first; entry < end; entry++)
		samples += join_divides_time(follower->join, entry) ? entry->samples : 0;
	for (const struct journal_entry *entry = first; entry < end; entry++) {
		u64 ns = entry->samples ? 0 : entry->amount;

		if (join_divides_time(follower->join, entry)) {
			ns = (unsigned __int128)running * entry->samples / samples;
			running -= ns;
			samples -= entry->samples;
		} else if (entry->state == THREAD_RUNNING && samples) {
			running += ns;
			continue;
		}
		sum += ns;
		advance(follower, visit, follower_activity(follower, entry),
			part > 1 ? from + (unsigned __int128)sum * part / whole : first->from + sum,
			false);
	}
}

static void take_group(struct follower *follower, struct visit *visit,
		       const struct journal_entry *first, const struct journal_entry *end)
{
	if (!first->samples && !journal_slice_is_exact(first)) {
		take_summed_group(follower, visit, first, end);
		return;
	}
	for (const struct journal_entry *entry = first; entry < end; entry++) {
		struct runner *runner;

		if (!entry->samples) {
			take_slice(follower, visit, entry, entry->until);
		} else if (join_divides_time(follower->join, entry) &&
			   entry->until <= visit->until) {
			runner = follower_runner(follower, follower_source(follower, entry)->tid);
			runner->last_sample = follower_stack(follower, entry->stack);
			follower_spread_sample(follower, runner, true);
		}
	}
}

void walk_visit(struct follower *follower, struct visit visit)
{
	const struct subject *subject = visit.subject;
	const struct journal *journal = subject->journal;
	struct activity other = { .thread = { subject->pid, .tid = subject->tid },
				  .state = THREAD_UNSEEN };

	memcpy(other.thread.comm, subject->comm, sizeof(subject->comm));
	for (size_t at = journal ? journal_find(journal, visit.from + 1) : 0;
	     journal && at < journal->entries.count && visit.from < visit.until;) {
		const struct journal_entry *first = &journal->entries.items[at];

		if (!follower->entries_left)
			return;
		follower->entries_left--;
		at = journal_group_end(journal, at);
		advance(follower, &visit, other, first->from, false);
		take_group(follower, &visit, first, &journal->entries.items[at]);
	}
	advance(follower, &visit, other, subject->since, false);

	/* What it does now is not in its journal yet. */
	other.state = subject->state;
	if (other.state != THREAD_RUNNING && visit.from < visit.until) {
		other.cause = subject->cause;
		other.stack = follower_present_stack(follower, subject);
	}
	advance(follower, &visit, other, visit.until, true);
}
