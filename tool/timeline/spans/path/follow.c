#include "timeline/spans/path/follow.h"

#include "base/alloc.h"

/* How many of the journals' entries follow_wait() may read before it estimates. */
#define ENTRIES_AT_FIRST 500000
#define ENTRIES_PER_WAIT 32

#define PART_NS (10 * NS_PER_MS)
#define PARTS_MIN 8
#define PARTS_MAX 1024
#define SAMPLE_REACH 1024 /* in entries */

/* Waits of one thread in one place. A timer has interrupted each but the last. */
struct retries {
	const struct journal_entry *last;
	u32 timers;
	bool goes_on; /* the thread still waits there */
};

/* A thread's running time on the path. Each step takes the stack of the thread's next sample. */
struct runner {
	VEC(size_t) unsampled; /* the steps since its last sample */
	const struct interned *last_sample;
};

struct follower {
	struct join *join;
	struct critical_path *path;
	u64 until;	      /* nothing later explains a wait */
	u64 entries_left;     /* at 0 it gives up, and the path is of no use */
	struct table runners; /* by tid */
	struct table retries; /* the latest that were sought, by the address of their subject */
	struct table stacks;  /* of functions, by their number in the journals' dictionary */
};

/* A stretch of one subject's time that is on the path. */
struct visit {
	struct subject *subject;
	const struct activity *waiter;
	u32 hops;
	u64 from, until; /* `from` moves on as steps are added */
};

static void follow(struct follower *follower, struct visit visit);

static const struct interned *stack_numbered(struct follower *follower, u32 number)
{
	struct join *join = follower->join;
	const struct interned *stack = table_get(&follower->stacks, number);

	if (!stack) {
		stack = functions_stack(&join->functions,
					dictionary_stack(join->journals.dictionary, number));
		table_put(&follower->stacks, number, (void *)stack);
	}
	return stack->size ? stack : NULL;
}

static struct runner *runner_of(struct follower *follower, u32 tid)
{
	struct runner *runner = table_get(&follower->runners, tid);

	if (!runner)
		table_put(&follower->runners, tid, runner = NEW(struct runner));
	return runner;
}

static void give_stack(struct follower *follower, struct path_step *step,
		       const struct interned *stack)
{
	struct activity activity = *step->activity;

	activity.stack = stack;
	step->activity = path_activity(follower->path, &activity);
}

/* Gives the stack to the runner's newest or oldest steps, as many as one sample may stand for. */
static void spread_sample(struct follower *follower, struct runner *runner, bool newest)
{
	const size_t count = runner->unsampled.count;
	u64 left = follower->join->events.sample_gap_ns * PERIODS_PER_SAMPLE_MAX ?: UINT64_MAX;

	for (size_t i = 0; i < count; i++) {
		const size_t index = runner->unsampled.items[newest ? count - 1 - i : i];
		struct path_step *step = &follower->path->steps.items[index];

		if (step->ns > left)
			break;
		left -= step->ns;
		give_stack(follower, step, runner->last_sample);
	}
	runner->unsampled.count = 0;
}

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
		follow(follower,
		       (struct visit){ waker, kept, visit->hops + 1, from, .until = until });
		return;
	}
	if (activity.state == THREAD_RUNNING && !activity.stack)
		vec_push(&runner_of(follower, activity.thread.tid)->unsampled, path->steps.count);
	vec_push(&path->steps, (struct path_step){ from, until - from, kept });
}

static const struct journal_source *source_of(const struct follower *follower,
					      const struct journal_entry *entry)
{
	return dictionary_source(follower->join->journals.dictionary, entry->source);
}

static struct activity activity_of(struct follower *follower, const struct journal_entry *entry)
{
	const struct journal_source *source = source_of(follower, entry);
	struct activity activity = {
		.thread = { source->pid, .tid = source->tid },
		.state = entry->state,
		.stack = stack_numbered(follower, entry->stack),
		.waker_stack = stack_numbered(follower, entry->waker_stack),
	};

	memcpy(activity.thread.comm, source->comm, sizeof(source->comm));
	if (!entry->samples)
		memcpy(&activity.cause, source->body, source->body_size);
	return activity;
}

static bool is_exact(const struct journal_entry *slice)
{
	return slice->amount == slice->until - slice->from;
}

/* The edge of a span cuts a wait in two, and only its last part has the cause. */
static void borrow_cause(struct follower *follower, const struct journal *journal,
			 const struct journal_entry *slice, struct activity *activity)
{
	const struct journal_entry *end = journal->entries.items + journal->entries.count;

	for (const struct journal_entry *next = slice + 1;
	     !activity->cause.kind && next < end && next->state == slice->state && is_exact(next);
	     next++) {
		const struct activity later = activity_of(follower, next);

		activity->cause = later.cause;
		activity->waker_stack = later.waker_stack;
	}
}

static const struct interned *present_stack(struct follower *follower,
					    const struct subject *subject)
{
	return functions_stack(&follower->join->functions, kept_stack_get(&subject->left_at));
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
	const struct activity first = activity_of(follower, wait);
	u64 running = 0;

	if (first.cause.kind > WAIT_TIMER || !first.stack)
		return false;
	retries->timers += first.cause.kind == WAIT_TIMER;
	for (next = wait + 1; next < end && next->until <= follower->until; next++) {
		struct activity again;

		if (next->samples)
			continue;
		running += next->state == THREAD_RUNNING ? next->amount : 0;
		if (!is_exact(next) || running > wait->amount)
			return false;
		if (next->state != THREAD_BLOCKED)
			continue;
		again = activity_of(follower, next);
		if (again.stack != first.stack || again.cause.follows_work)
			return false;
		retries->last = next;
		return true;
	}
	retries->goes_on = next == end && subject->state == THREAD_BLOCKED &&
			   !subject->cause.kind && !subject->has_woken &&
			   present_stack(follower, subject) == first.stack;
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

/* A timer that only interrupts a wait, as a deadlock check does, is not its cause. */
static void see_through_timers(struct follower *follower, const struct subject *subject,
			       const struct journal_entry *wait, struct activity *activity)
{
	const struct retries *retries = retries_from(follower, subject, wait);
	const struct activity last = activity_of(follower, retries->last);

	if (last.cause.kind > WAIT_TIMER) {
		activity->cause = last.cause;
		activity->waker_stack = last.waker_stack;
	} else if (retries->goes_on && retries->timers == 1) {
		/* Nothing has ended the wait yet. More timers than one would be a thread that
		 * polls. */
		activity->cause = (struct wait_cause){};
	}
}

static bool divides_time(const struct follower *follower, const struct journal_entry *entry)
{
	return entry->samples &&
	       source_of(follower, entry)->event == follower->join->events.sampled;
}

static void take_slice(struct follower *follower, struct visit *visit,
		       const struct journal_entry *slice, u64 until)
{
	struct activity activity = activity_of(follower, slice);
	bool may_follow = is_exact(slice);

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
		samples += divides_time(follower, entry) ? entry->samples : 0;
	for (const struct journal_entry *entry = first; entry < end; entry++) {
		u64 ns = entry->samples ? 0 : entry->amount;

		if (divides_time(follower, entry)) {
			ns = (unsigned __int128)running * entry->samples / samples;
			running -= ns;
			samples -= entry->samples;
		} else if (entry->state == THREAD_RUNNING && samples) {
			running += ns;
			continue;
		}
		sum += ns;
		advance(follower, visit, activity_of(follower, entry),
			part > 1 ? from + (unsigned __int128)sum * part / whole : first->from + sum,
			false);
	}
}

static void take_group(struct follower *follower, struct visit *visit,
		       const struct journal_entry *first, const struct journal_entry *end)
{
	if (!first->samples && !is_exact(first)) {
		take_summed_group(follower, visit, first, end);
		return;
	}
	for (const struct journal_entry *entry = first; entry < end; entry++) {
		struct runner *runner;

		if (!entry->samples) {
			take_slice(follower, visit, entry, entry->until);
		} else if (divides_time(follower, entry) && entry->until <= visit->until) {
			runner = runner_of(follower, source_of(follower, entry)->tid);
			runner->last_sample = stack_numbered(follower, entry->stack);
			spread_sample(follower, runner, true);
		}
	}
}

static void follow(struct follower *follower, struct visit visit)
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
		other.stack = present_stack(follower, subject);
	}
	advance(follower, &visit, other, visit.until, true);
}

static void finish(struct follower *follower)
{
	table_for_each(slot, &follower->runners) {
		struct runner *runner = slot->value;

		if (runner->last_sample)
			spread_sample(follower, runner, false);
		vec_free(&runner->unsampled);
	}
	table_free(&follower->runners, free);
	table_free(&follower->retries, free);
	table_free(&follower->stacks, NULL);
	path_merge_steps(follower->path);
}

void follow_path(struct join *join, struct subject *subject, u64 from, u64 until,
		 struct critical_path *path)
{
	struct follower follower = { join, path, until, .entries_left = UINT64_MAX };

	follow(&follower, (struct visit){ subject, .from = from, .until = until });
	finish(&follower);
}

static const struct interned *next_sample(struct follower *follower, u32 tid, u64 time)
{
	const struct subject *subject = table_get(&follower->join->subjects, tid);
	const struct journal *journal = subject ? subject->journal : NULL;
	const size_t first = journal ? journal_find(journal, time) : 0;

	for (size_t at = first; journal && at < MIN(journal->entries.count, first + SAMPLE_REACH);
	     at++)
		if (divides_time(follower, &journal->entries.items[at]))
			return stack_numbered(follower, journal->entries.items[at].stack);
	return NULL;
}

/* Each of some equal parts is taken to be like one instant in it, which a hash picks. */
static void estimate(struct follower *follower, struct subject *subject, u64 from, u64 until)
{
	u64 parts = MIN(MAX((until - from) / PART_NS, PARTS_MIN), PARTS_MAX);

	for (parts = MIN(parts, until - from); parts; parts--) {
		const u64 ns = (until - from) / parts;
		const u64 instant = from + hash_bytes(&from, sizeof(from)) % ns;
		struct path_step *step;

		follow(follower, (struct visit){ subject, .from = instant, .until = instant + 1 });
		step = vec_last(&follower->path->steps);
		*step = (struct path_step){ from, ns, step->activity };
		if (step->activity->state == THREAD_RUNNING && !step->activity->stack)
			give_stack(follower, step,
				   next_sample(follower, step->activity->thread.tid, instant));
		table_for_each(slot, &follower->runners)
			((struct runner *)slot->value)->unsampled.count = 0;
		from += ns;
	}
}

void follow_wait(struct join *join, struct subject *subject, u64 from, u64 until,
		 struct critical_path *path)
{
	const u64 allowed = ENTRIES_AT_FIRST + ENTRIES_PER_WAIT * ++join->waits_followed -
			    join->entries_followed;
	struct follower follower = { join, path, join->now, .entries_left = allowed };

	follow(&follower, (struct visit){ subject, .from = from, .until = until });
	join->entries_followed += allowed - follower.entries_left;
	finish(&follower);
	if (follower.entries_left)
		return;
	path->steps.count = 0;
	follower = (struct follower){ join, path, join->now, .entries_left = UINT64_MAX };
	estimate(&follower, subject, from, until);
	finish(&follower);
}
