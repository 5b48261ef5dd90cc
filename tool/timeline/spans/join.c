#include "timeline/spans/join.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "base/guard.h"
#include "timeline/spans/accounts.h"
#include "timeline/spans/journal/recall.h"
#include "timeline/spans/path/follow.h"
#include "timeline/spans/threads/requests.h"
#include "timeline/spans/threads/states.h"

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

static bool has_request(const struct join *join, const struct record *record, u64 *id)
{
	return join->options->during && join->options->scope == SCOPE_THREAD &&
	       record->header->type == PERF_RECORD_SAMPLE && payload_request(record, id);
}

static bool is_handover(const struct join *join, const struct record *record, u64 *id)
{
	return has_request(join, record, id) && !event_is_span(record->event);
}

bool join_preview(struct join *join, const struct record *record, u64 held_since)
{
	struct span span = {};

	if (is_handover(join, record, &span.request))
		return true;
	if (!is_span(join, record)) {
		execs_apply(&join->execs_ahead, record);
		return is_joined_sample(record) || (join->timed && record_is_scheduling(record));
	}
	if (!payload_span(record, &span.duration, &span.subject_tid))
		return false;
	span.start = record->time - MIN(span.duration, record->time);
	span.scope_id = scope_id(join, span.subject_tid, record->cpu);
	span.first_scope_id = scope_id(
		join, execs_tid_at(&join->execs_ahead, span.subject_tid, span.start), record->cpu);
	has_request(join, record, &span.request);
	span.about_sender = span.subject_tid == record->tid;
	span.outlasted = span.start < held_since;
	spans_add(&join->spans, &span);
	return true;
}

static bool take_sample(struct join *join, struct moment *moment)
{
	const struct record *record = moment->record;
	struct subject *thread = states_running_thread(join, moment), *subject = thread;

	if (record->event->kind == EVENT_SWITCH_OUT) {
		if (thread)
			kept_stack_set(&thread->left_at, moment_stack(moment));
		return false;
	}
	if (!subject && !join->options->during)
		return true;
	if (!subject)
		subject = states_subject(join, scope_id(join, record->tid, record->cpu), join->now);
	subject->has_records = true;
	accounts_sample(join, subject, moment, thread != NULL);
	if (subject->partner)
		accounts_sample(join, subject->partner, moment, thread != NULL);
	return subject->open.count || !join->options->during ||
	       (subject->partner && subject->partner->open.count);
}

/* The thread that had the id `first` at `time`. An exec may since have changed that to `last`. */
static struct subject *subject_at(struct join *join, u32 first, u32 last, u64 time)
{
	struct subject *renamed = first == last ? NULL : table_get(&join->subjects, last);

	return renamed && renamed->former_tid == first ? renamed :
							 states_subject(join, first, time);
}

static void open_span(struct join *join, struct span *span)
{
	struct subject *subject =
		span->request ? requests_subject(join, span->request, span->start) :
				subject_at(join, span->first_scope_id, span->scope_id, span->start);

	if (span->about_sender && subject->open.count && subject->state == THREAD_UNSEEN)
		subject->state = THREAD_RUNNING;
	if (subject->exited)
		subject->state = THREAD_UNSEEN;
	join->now = MAX(join->now, span->start);
	accounts_settle(join, subject, span->start);
	span->tallied = slowest_admits(&join->slowest, span->duration);
	subject_open(subject, span);
	if (span->outlasted)
		recall_span(join, subject, span, true);
}

static void report_if_cut_short(struct join *join, const struct span *span,
				const struct moment *moment)
{
	struct loss loss;

	if (!span->is_cut_short)
		return;
	loss = loss_of(LOSS_SPAN_WINDOW, LOST_SPANS, 1,
		       event_short_name(join->events.spans.items[0]));
	snprintf(loss.remedy, sizeof(loss.remedy), "widen it with --span-window");
	join->user->loss(join->user, moment, &loss);
}

static struct slow_span describe_span(const struct span *span, const struct subject *subject,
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
	return about;
}

/* Returns its entry if it is among the slowest. */
static struct slow_span *offer(struct join *join, const struct span *span, struct subject *subject,
			       const struct moment *moment, const struct slow_span *about)
{
	struct slow_span *listed = slowest_offer(&join->slowest, span, moment, about),
			 *kept = listed;

	if (!join->slowest.has_unsent_spans)
		kept = slowest_sample(&join->slowest, about, listed) ?: listed;
	if (kept && join->timed)
		follow_path(join, subject, span->start, span->start + span->duration, &kept->path);
	return listed;
}

static void close_span(struct join *join, const struct moment *moment)
{
	struct span *span = join->spans.oldest;
	struct subject *subject = span->subject;

	if (span->about_sender)
		states_running_thread(join, moment);
	accounts_settle(join, subject, join->now);
	report_if_cut_short(join, span, moment);
	if (join->options->slowest && join->user->admits(join->user, moment)) {
		const struct slow_span about = describe_span(span, subject, moment);

		offer(join, span, subject, moment, &about);
	}
	if (join->options->slowest && join->timed && !subject->is_request) {
		span_note_of(span);
		span_notes_add(&subject->notes, TAKE(span->note), moment);
	}
	subject_close(subject, span);
	if (!subject->open.count) {
		accounts_pause(join, subject);
		if (!subject->has_records && join->subjects.count > SUBJECTS_KEPT &&
		    table_get(&join->subjects, span->scope_id) == subject) {
			accounts_close(join, subject);
			subject_free(table_remove(&join->subjects, span->scope_id),
				     &join->journals);
		}
	}
	spans_remove_oldest(&join->spans);
}

/* It is all in the journal by now. */
static void take_sampled_span(struct join *join, const struct moment *moment)
{
	const struct slow_span about = { .duration =
						 MIN(load_u64(moment->record->body), join->now) };
	struct subject *subject = states_running_thread(join, moment);
	struct slow_span *kept;

	join->slowest.has_unsent_spans = true;
	if (!subject || !join->user->admits(join->user, moment))
		return;
	accounts_settle(join, subject, join->now);
	kept = slowest_sample(&join->slowest, &about, NULL);
	if (kept)
		follow_path(join, subject, join->now - about.duration, join->now, &kept->path);
}

/* The event that it might have become a span of, or NULL. */
static const struct event *event_of_unfinished(const struct join *join,
					       const struct unfinished *unfinished)
{
	vec_for_each(event, &join->events.spans)
		if ((*event)->index - unfinished->first_event < unfinished->event_count)
			return *event;
	return NULL;
}

static void label_unfinished(const struct join *join, struct slow_span *slow,
			     const struct moment *moment)
{
	const struct unfinished *unfinished = moment->record->body;
	const struct schema *schema = event_of_unfinished(join, unfinished)->schema;
	const size_t size = moment->record->body_size - sizeof(*unfinished);

	for (int json = 0; size && json < 2; json++)
		payload_print_field(json ? &slow->json : &slow->text, schema, UNFINISHED_LABEL,
				    unfinished->label, size, moment->context, json);
}

static void report_unfinished(struct join *join, const struct span *span, struct subject *subject,
			      const struct moment *moment)
{
	const struct unfinished *unfinished = moment->record->body;
	struct slow_span about = describe_span(span, subject, moment), *listed;

	about.end = span->start + span->duration;
	about.unfinished = true;
	about.stopwatch = unfinished->flags & UNFINISHED_SLOW_CALL ? NULL : unfinished->stopwatch;
	about.last.state = subject->state;
	about.last.stack = subject->state == THREAD_BLOCKED || subject->state == THREAD_WAITING ?
				   kept_stack_get(&subject->left_at) :
				   recall_last_sample(join, subject, span->start);
	listed = offer(join, span, subject, moment, &about);
	if (listed)
		label_unfinished(join, listed, moment);
}

/*
 * It is all in the journal by now. A script may never have meant to make a span of its stopwatch,
 * so only the report has that. A call of `latency` that is already slow counts as any other.
 */
static void take_unfinished(struct join *join, const struct moment *moment,
			    const struct unfinished *unfinished)
{
	const struct record *record = moment->record;
	const bool covers = unfinished->flags & UNFINISHED_SLOW_CALL;
	const bool is_listed = join->options->slowest && join->user->admits(join->user, moment);
	struct span span = {
		.start = MIN(unfinished->start, join->now),
		.subject_tid = record->tid,
		.about_sender = true,
	};
	struct subject *subject = subject_at(join, scope_id(join, record->tid, record->cpu),
					     scope_id(join, record->pid, record->cpu), span.start);

	span.duration = join->now - span.start;
	span.tallied = is_listed && slowest_admits(&join->slowest, span.duration);
	accounts_settle(join, subject, join->now);
	memcpy(span.spent, subject->spent, sizeof(span.spent));
	if (covers || span.tallied)
		recall_span(join, subject, &span, covers);
	report_if_cut_short(join, &span, moment);
	if (is_listed)
		report_unfinished(join, &span, subject, moment);
	intern_free(&span.tally);
}

/* Only recordings have most private records, so those must not move the clock of a replay. */
static bool moves_clock(const struct record *record)
{
	return !record->private_kind || record_is_scheduling(record) ||
	       record->private_kind == PRIVATE_UNFINISHED ||
	       record->private_kind == PRIVATE_SAMPLED_SPAN ||
	       record->private_kind == PRIVATE_STOPPED;
}

bool join_take(struct join *join, struct moment *moment)
{
	const struct record *record = moment->record;
	const struct unfinished *unfinished = unfinished_in(record);
	struct span *span;
	u64 duration, request;
	u32 tid;

	join->machine = moment->machine;
	while ((span = spans_next_to_open(&join->spans, record->time)))
		open_span(join, span);
	if (moves_clock(record))
		join->now = MAX(join->now, record->time);

	if (is_joined_sample(record))
		return take_sample(join, moment);
	if (is_handover(join, record, &request)) {
		requests_hand_over(join, moment, request);
		return false;
	}
	if (is_span(join, record) && payload_span(record, &duration, &tid))
		close_span(join, moment);
	else if (unfinished && event_of_unfinished(join, unfinished))
		take_unfinished(join, moment, unfinished);
	else if (record->private_kind == PRIVATE_SAMPLED_SPAN && join->options->slowest &&
		 record->body_size >= sizeof(u64))
		take_sampled_span(join, moment);
	else if (record_is_scheduling(record))
		states_take_scheduling(join, moment);
	else
		states_take_sideband(join, record);
	return true;
}

void join_finish(struct join *join)
{
	table_for_each(slot, &join->subjects) {
		struct subject *subject = slot->value;

		/* We do not know how long a running thread ran after its last record. */
		if (subject->state != THREAD_RUNNING)
			accounts_settle(join, subject, join->now);
		accounts_close(join, subject);
	}
	table_for_each(slot, &join->requests)
		accounts_close(join, slot->value);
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
	join->journals.budget = options->journal_size ?: SPAN_JOURNAL_DEFAULT_SIZE;
	if (options->slowest) {
		join->slowest.event = event_short_name(join->events.spans.items[0]);
		join->slowest.wanted = options->slowest;
		join->slowest.functions = &join->functions;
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
	table_for_each(slot, &join->subjects)
		subject_free(slot->value, &join->journals);
	table_free(&join->subjects, NULL);
	table_for_each(slot, &join->requests)
		subject_free(slot->value, &join->journals);
	table_free(&join->requests, NULL);
	wakers_free(&join->wakers);
	execs_free(&join->execs);
	execs_free(&join->execs_ahead);
	first_samples_free(&join->first_samples);
	journals_free(&join->journals);
	slowest_free(&join->slowest);
	functions_free(&join->functions);
	functions_free(&join->wait_functions);
	free(join);
}
