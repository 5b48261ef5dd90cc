#include "timeline/spans/join.h"

#include <stdio.h>

#include "base/alloc.h"
#include "timeline/spans/subject.h"

/* Running time that one sample may stand for, in sampling periods. The rest is unsampled. */
#define PERIODS_PER_SAMPLE_MAX 8

/* An NMI can still sample a thread this long after its switch-out record. */
#define SWITCH_SLACK_NS (50 * NS_PER_US)

/* How many exited threads are remembered, and how many known only from a span. */
#define SUBJECTS_KEPT 4096

struct join {
	const struct span_options *options;
	struct join_user *user;
	struct join_events events;
	bool timed; /* the states of threads are followed */
	struct spans spans;
	struct table subjects;
	u32 exited[SUBJECTS_KEPT]; /* tids, in a ring */
	u64 exits;
	struct slowest slowest;
	struct machine *machine;
	u64 now;

	/*
	 * Running time after a span's last sample. It is added to the next sample in any span,
	 * which keeps the profile unbiased when spans are shorter than the sampling period.
	 */
	u64 carried_ns;
	struct subject carrier; /* the last thread to add to it */
};

static bool is_span(const struct join *join, const struct record *record)
{
	if (record->header->type == PERF_RECORD_SAMPLE)
		vec_for_each(event, &join->events.spans)
			if (*event == record->event)
				return true;
	return false;
}

/* Whether --during filters it. A script's own events always pass. */
static bool is_joined_sample(const struct record *record)
{
	return record->header->type == PERF_RECORD_SAMPLE && !record->event->schema;
}

static u32 scope_id(const struct join *join, u32 tid, u32 cpu)
{
	return join->options->scope == SCOPE_THREAD ? tid :
	       join->options->scope == SCOPE_CPU    ? cpu :
						      0;
}

bool join_preview(struct join *join, const struct record *record, u64 held_since)
{
	struct span span = {};

	if (!is_span(join, record))
		return is_joined_sample(record) || (join->timed && record_is_scheduling(record));
	if (!payload_span(record, &span.duration, &span.subject_tid))
		return false;
	span.start = record->time - MIN(span.duration, record->time);
	span.scope_id = scope_id(join, span.subject_tid, record->cpu);
	span.about_sender = span.subject_tid == record->tid;
	span.outlasted = span.start < held_since;
	spans_add(&join->spans, &span);
	return true;
}

static struct subject *find_subject(struct join *join, u32 id, u64 time)
{
	struct subject *subject = table_get(&join->subjects, id);

	if (!subject) {
		subject = subject_create(id, time);
		table_put(&join->subjects, id, subject);
	}
	return subject;
}

static bool is_covered(const struct join *join, const struct subject *subject)
{
	return !join->options->during || (subject && subject->open.count);
}

static void count_time(const struct join *join, struct subject *subject, u64 time)
{
	if (time <= subject->since)
		return;
	if (join->timed && (subject->open.count || !(join->options->during || subject->exited))) {
		subject->spent[subject->state] += time - subject->since;
		subject->owed[subject->state] += time - subject->since;
	}
	subject->since = time;
}

static void show_slice(struct join *join, const struct subject *subject,
		       const struct state_slice *slice)
{
	const struct record record = {
		.event = join->events.switch_out,
		.time = join->now,
		.pid = subject->pid,
		.tid = subject->tid,
		.cpu = subject->cpu,
	};
	const struct moment moment = {
		.record = &record,
		.comm = subject->comm[0] ? subject->comm : NULL,
		.machine = join->machine,
	};

	if (join->options->off_cpu && slice->ns)
		join->user->slice(join->user, &moment, slice);
}

static bool is_tallied(const struct subject *subject)
{
	vec_for_each(span, &subject->open)
		if ((*span)->tallied)
			return true;
	return false;
}

static void tally(struct join *join, struct subject *subject, enum thread_state state,
		  struct stack stack, u64 amount)
{
	const struct interned *key = slowest_stack(&join->slowest, state, stack);

	vec_for_each(span, &subject->open)
		if ((*span)->tallied)
			slowest_tally(*span, key, amount);
}

/*
 * Emits the slice so far. Call before a thread's state or open spans change, so that no slice
 * straddles the edge of a span.
 */
static void settle(struct join *join, struct subject *subject, u64 time)
{
	struct state_slice slice = {
		.state = subject->state,
		.stack = { subject->frames.items, subject->frames.count },
	};

	count_time(join, subject, time);
	slice.ns = subject->owed[slice.state];
	if (slice.state == THREAD_RUNNING || !slice.ns)
		return;
	subject->owed[slice.state] = 0;
	if (is_tallied(subject))
		tally(join, subject, slice.state, slice.stack, slice.ns);
	show_slice(join, subject, &slice);
}

static void change_state(struct join *join, struct subject *subject, enum thread_state state)
{
	settle(join, subject, join->now);
	subject->state = state;
	if (state == THREAD_RUNNING)
		subject->frames.count = 0;
}

static void show_unsampled(struct join *join, const struct subject *subject, u64 ns)
{
	show_slice(join, subject, &(struct state_slice){ .state = THREAD_RUNNING, .ns = ns });
}

/* Returns as much of `ns` as one sample may stand for, and shows the rest. */
static u64 limit_to_sample(struct join *join, const struct subject *subject, u64 ns)
{
	const u64 most = join->events.sample_gap_ns * PERIODS_PER_SAMPLE_MAX;

	if (!most || ns <= most)
		return ns;
	show_unsampled(join, subject, ns - most);
	return most;
}

static void carry_running_time(struct join *join, struct subject *subject)
{
	const u64 ns = subject->owed[THREAD_RUNNING];

	subject->owed[THREAD_RUNNING] = 0;
	if (!join->events.sampled) {
		show_unsampled(join, subject, ns);
	} else if (ns) {
		join->carried_ns += limit_to_sample(join, subject, ns);
		join->carrier = *subject;
	}
}

/* The thread of a record, or NULL if it is not followed. */
static struct subject *thread_of(struct join *join, const struct moment *moment)
{
	const u32 tid = moment->record->tid;
	struct subject *subject;

	/* Thread 0 is every CPU's idle task, and every task outside our pid namespace. */
	if (!join->timed || !tid || tid == NO_TASK)
		return NULL;
	subject = find_subject(join, tid, join->now);
	subject_identify(subject, moment);
	return subject->exited ? NULL : subject;
}

/* The same, for a record that proves that the thread is running. */
static struct subject *running_thread(struct join *join, const struct moment *moment)
{
	struct subject *subject = thread_of(join, moment);

	if (!subject || subject->state == THREAD_RUNNING)
		return subject;
	if (subject->state == THREAD_UNSEEN)
		subject->state =
			THREAD_RUNNING; /* since the start, or we would have seen a switch */
	else if (moment->record->time > subject->since + SWITCH_SLACK_NS)
		change_state(join, subject, THREAD_RUNNING); /* its switch was lost */
	return subject;
}

static void take_switch(struct join *join, const struct moment *moment)
{
	const u16 misc = moment->record->header->misc;
	const bool leaves = misc & PERF_RECORD_MISC_SWITCH_OUT;
	const bool preempted = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	struct subject *subject = leaves ? running_thread(join, moment) : thread_of(join, moment);

	if (subject)
		change_state(join, subject,
			     !leaves   ? THREAD_RUNNING :
			     preempted ? THREAD_WAITING :
					 THREAD_BLOCKED);
}

static void take_wakeup(struct join *join, const struct record *record)
{
	struct subject *subject = table_get(&join->subjects, record->tid);

	if (subject && subject->state == THREAD_BLOCKED)
		change_state(join, subject, THREAD_WAITING);
}

static void forget_if_exited(struct join *join, u32 tid)
{
	struct subject *subject = table_get(&join->subjects, tid);

	if (subject && subject->exited && !subject->open.count)
		subject_free(table_remove(&join->subjects, tid));
	else if (subject)
		subject->exited = false;
}

/* A thread switches out once more after its EXIT record. That must not count as blocking. */
static void take_exit(struct join *join, u32 tid)
{
	u32 *oldest = &join->exited[join->exits++ % SUBJECTS_KEPT];
	struct subject *subject;

	forget_if_exited(join, *oldest);
	*oldest = tid;
	subject = find_subject(join, tid, join->now);
	change_state(join, subject, THREAD_UNSEEN);
	carry_running_time(join, subject);
	subject->exited = true;
}

static void take_task(struct join *join, const struct record *record)
{
	const struct task_body *task = record->body;

	if (join->options->scope != SCOPE_THREAD)
		return;
	if (record->header->type == PERF_RECORD_EXIT)
		take_exit(join, task->tid);
	else
		forget_if_exited(join, task->tid);
}

static u64 weigh(struct join *join, struct subject *subject)
{
	u64 ns;

	count_time(join, subject, join->now);
	ns = subject->owed[THREAD_RUNNING] + join->carried_ns;
	subject->owed[THREAD_RUNNING] = 0;
	join->carried_ns = 0;
	return limit_to_sample(join, subject, ns);
}

static bool take_sample(struct join *join, struct moment *moment)
{
	const struct record *record = moment->record;
	struct subject *thread = running_thread(join, moment), *subject = thread;

	if (record->event->kind == EVENT_SWITCH_OUT) {
		if (thread)
			subject_keep_stack(thread, machine_stack(moment->machine, record));
		return false;
	}
	if (!subject)
		subject = table_get(&join->subjects, scope_id(join, record->tid, record->cpu));
	if (!is_covered(join, subject))
		return false;
	if (record->event != join->events.sampled)
		return true;
	if (thread && join->options->off_cpu)
		moment->weight_ns = weigh(join, thread);
	if (subject && is_tallied(subject))
		tally(join, subject, THREAD_RUNNING, machine_stack(moment->machine, record), 1);
	return true;
}

static void open_span(struct join *join, struct span *span)
{
	struct subject *subject = find_subject(join, span->scope_id, span->start);

	if (span->about_sender && subject->open.count && subject->state == THREAD_UNSEEN)
		subject->state = THREAD_RUNNING;
	join->now = MAX(join->now, span->start);
	settle(join, subject, span->start);
	span->tallied = slowest_admits(&join->slowest, span->duration);
	subject_open(subject, span);
}

static void report_span(struct join *join, const struct span *span, const struct subject *subject,
			const struct moment *moment)
{
	struct slow_span about = {
		.end = moment->record->time,
		.duration = span->duration,
		.pid = span->about_sender ? moment->record->pid : subject->pid,
		.tid = span->subject_tid,
		.cpu = moment->record->cpu,
		.comm = span->about_sender ? moment->comm :
			subject->comm[0]   ? subject->comm :
					     NULL,
	};
	u64 known = 0;

	for (u32 state = 0; state < THREAD_UNSEEN; state++) {
		about.spent[state] = subject->spent[state] - span->spent[state];
		known += about.spent[state];
	}
	about.spent[THREAD_UNSEEN] = span->duration - MIN(known, span->duration);
	slowest_offer(&join->slowest, span, moment, &about);
}

static void report_outlasting(struct join *join, const struct moment *moment)
{
	struct loss loss =
		loss_of(LOSS_SPAN_WINDOW, LOST_SPANS, 1, event_short_name(moment->record->event));

	snprintf(loss.remedy, sizeof(loss.remedy), "widen it with --span-window");
	join->user->loss(join->user, moment, &loss);
}

static void close_span(struct join *join, const struct moment *moment)
{
	struct span *span = join->spans.oldest;
	struct subject *subject = table_get(&join->subjects, span->scope_id);

	if (span->about_sender)
		running_thread(join, moment);
	settle(join, subject, join->now);
	if (span->outlasted)
		report_outlasting(join, moment);
	if (join->options->slowest && join->user->admits(join->user, moment))
		report_span(join, span, subject, moment);
	subject_close(subject, span);
	if (!subject->open.count) {
		carry_running_time(join, subject);
		if (subject->state == THREAD_UNSEEN && join->subjects.count > SUBJECTS_KEPT)
			subject_free(table_remove(&join->subjects, span->scope_id));
	}
	spans_remove_oldest(&join->spans);
}

bool join_take(struct join *join, struct moment *moment)
{
	const struct record *record = moment->record;
	struct span *span;
	u64 duration;
	u32 tid;

	join->machine = moment->machine;
	while ((span = spans_next_to_open(&join->spans, record->time)))
		open_span(join, span);
	/*
	 * Only recordings have most private records, so they must not move the clock of a replay.
	 */
	if (!record->private_kind || record->private_kind == PRIVATE_WAKEUP)
		join->now = MAX(join->now, record->time);

	if (is_joined_sample(record))
		return take_sample(join, moment);
	if (is_span(join, record) && payload_span(record, &duration, &tid))
		close_span(join, moment);
	else if (record->header->type == PERF_RECORD_EXIT ||
		 record->header->type == PERF_RECORD_FORK)
		take_task(join, record);
	else if (join->timed && record->private_kind == PRIVATE_WAKEUP)
		take_wakeup(join, record);
	else if (join->timed && record_is_scheduling(record))
		take_switch(join, moment);
	return true;
}

void join_finish(struct join *join)
{
	table_for_each(slot, &join->subjects) {
		struct subject *subject = slot->value;

		/* We do not know how long a running thread ran after its last record. */
		if (subject->state != THREAD_RUNNING)
			settle(join, subject, join->now);
		show_unsampled(join, subject, subject->owed[THREAD_RUNNING]);
	}
	show_unsampled(join, &join->carrier, join->carried_ns);
}

const struct slowest *join_slowest(const struct join *join)
{
	return join->options->slowest ? &join->slowest : NULL;
}

struct join *join_create(const struct catalog *catalog, const struct span_options *options,
			 struct join_user *user, struct error *err)
{
	struct join *join = NEW(struct join);

	if (join_events_find(&join->events, catalog, options, err)) {
		join_free(join);
		return NULL;
	}
	join->options = options;
	join->user = user;
	join->timed = join->events.switch_out && options->scope == SCOPE_THREAD &&
		      (options->off_cpu || options->slowest);
	if (options->slowest) {
		join->slowest.event = event_short_name(join->events.spans.items[0]);
		join->slowest.wanted = options->slowest;
		join->slowest.timed = join->timed;
	}
	return join;
}

void join_free(struct join *join)
{
	if (!join)
		return;
	vec_free(&join->events.spans);
	spans_free(&join->spans);
	table_free(&join->subjects, subject_free);
	slowest_free(&join->slowest);
	free(join);
}
