#include "timeline/spans/accounts.h"

#include "base/guard.h"
#include "timeline/spans/path/follow.h"

#define WAITS_HELD_MAX 64

static bool has_journals(const struct join *join)
{
	return join->options->during || join->options->wakers;
}

static bool is_covered(const struct join *join, const struct subject *subject)
{
	return subject->open.count || !join->options->during;
}

static bool is_counted(const struct join *join, const struct subject *subject)
{
	return subject->open.count ||
	       (!join->options->during && subject->has_records && !subject->exited);
}

static void note_slice(struct join *join, struct subject *subject, struct journal_entry entry,
		       struct stack stack, const struct wait_cause *cause)
{
	struct journal_source source = {
		.pid = subject->pid,
		.tid = subject->tid,
		.body_size = cause->kind ? sizeof(*cause) : 0,
	};

	memcpy(source.comm, subject->comm, sizeof(source.comm));
	entry.amount = entry.until - entry.from;
	entry.cpu = subject->cpu;
	entry.stack = dictionary_add_stack(join->journals.dictionary, stack);
	entry.waker_stack = dictionary_add_stack(join->journals.dictionary,
						 kept_stack_get(&subject->waker_stack));
	entry.source = dictionary_add_source(join->journals.dictionary, &source, cause);
	journal_add(&join->journals, subject->journal, &entry);
}

static void start_journal(struct join *join, struct subject *subject)
{
	const struct journal_entry before = { .until = subject->since, .state = THREAD_UNSEEN };

	if (subject->journal)
		return;
	subject->journal = journal_create(&join->journals);
	if (join->timed)
		note_slice(join, subject, before, (struct stack){}, &subject->maker);
}

static struct stack slice_stack(const struct subject *subject)
{
	return subject->state == THREAD_RUNNING ? (struct stack){} :
						  kept_stack_get(&subject->left_at);
}

static void count_time(struct join *join, struct subject *subject, u64 time)
{
	const u64 ns = time - MIN(subject->since, time);
	const struct journal_entry entry = {
		.from = subject->since,
		.until = subject->since + ns,
		.state = subject->state,
		.shown = subject->open.count,
	};

	/* The edge of a span may have left a wait nothing but its cause. */
	if (!ns && (!subject->cause.kind || subject->is_request))
		return;
	if (join->timed && is_counted(join, subject)) {
		subject->spent[subject->state] += ns;
		subject->owed[subject->state] += ns;
	}
	if (join->timed && has_journals(join)) {
		start_journal(join, subject);
		note_slice(join, subject, entry, slice_stack(subject), &subject->cause);
	}
	subject->since += ns;
}

/* One slice for each step of the wait's critical path. */
static void show_wakers(struct join *join, struct subject *subject, const struct moment *moment,
			const struct state_slice *slice, u64 until)
{
	struct critical_path path = {};
	struct state_slice part = *slice;
	struct record record = *moment->record;
	struct moment at_end = *moment;

	at_end.record = &record;
	follow_wait(join, subject, until - slice->ns, until, &path);
	vec_for_each(step, &path.steps) {
		record.time = step->start + step->ns;
		part.ns = step->ns;
		part.waker = step->activity;
		join->user->slice(join->user, &at_end, &part);
	}
	path_free(&path);
}

void accounts_show(struct join *join, struct subject *subject, const struct moment *moment,
		   const struct state_slice *slice, u64 until)
{
	if (!join->options->off_cpu || !slice->ns)
		return;
	if (join->options->wakers && slice->cause.kind && until)
		show_wakers(join, subject, moment, slice, until);
	else
		join->user->slice(join->user, moment, slice);
}

static void show_until(struct join *join, struct subject *subject, const struct state_slice *slice,
		       u64 until)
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

	accounts_show(join, subject, &moment, slice, until);
}

static void show_slice(struct join *join, struct subject *subject, const struct state_slice *slice)
{
	show_until(join, subject, slice, subject->since);
}

static void show_held_waits(struct join *join, struct subject *subject)
{
	vec_for_each(wait, &subject->held_waits) {
		const struct state_slice slice = { THREAD_BLOCKED, .ns = wait->ns,
						   .stack = kept_stack_get(&wait->stack),
						   .cause.kind = WAIT_TIMER };

		show_until(join, subject, &slice, wait->until);
		kept_stack_free(&wait->stack);
	}
	subject->held_waits.count = 0;
}

static void hold_wait(struct join *join, struct subject *subject, const struct state_slice *slice)
{
	if (subject->held_waits.count == WAITS_HELD_MAX)
		show_held_waits(join, subject);
	vec_push(&subject->held_waits, (struct held_wait){ subject->since, .ns = slice->ns });
	kept_stack_set(&vec_last(&subject->held_waits)->stack, slice->stack);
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
	const struct interned *key = functions_stack(&join->functions, stack);

	vec_for_each(span, &subject->open)
		if ((*span)->tallied)
			slowest_tally(*span, state, key, amount);
}

void accounts_settle(struct join *join, struct subject *subject, u64 time)
{
	struct state_slice slice = {
		.state = subject->state,
		.stack = slice_stack(subject),
		.cause = subject->cause,
	};

	count_time(join, subject, time);
	slice.ns = subject->owed[slice.state];
	if (slice.state == THREAD_RUNNING || !slice.ns)
		return;
	subject->owed[slice.state] = 0;
	if (is_tallied(subject))
		tally(join, subject, slice.state, slice.stack, slice.ns);
	if (join->options->wakers && slice.cause.kind == WAIT_TIMER) {
		hold_wait(join, subject, &slice);
		return;
	}
	if (slice.state == THREAD_BLOCKED)
		show_held_waits(join, subject);
	show_slice(join, subject, &slice);
}

static void change_state(struct join *join, struct subject *subject, enum thread_state state)
{
	accounts_settle(join, subject, join->now);
	subject->state = state;
	subject->cause = (struct wait_cause){};
	subject->waker_stack.frames.count = 0;
	if (state == THREAD_RUNNING || state == THREAD_UNSEEN)
		subject->left_at.frames.count = 0;
}

void accounts_change_state(struct join *join, struct subject *subject, enum thread_state state)
{
	struct subject *request = subject->is_request ? NULL : subject->partner;

	if (request) {
		request->state = subject->state;
		request->cause = subject->cause;
		request->cpu = subject->cpu;
		kept_stack_set(&request->waker_stack, kept_stack_get(&subject->waker_stack));
		change_state(join, request, state);
	}
	change_state(join, subject, state);
	if (request)
		kept_stack_set(&request->left_at, kept_stack_get(&subject->left_at));
}

void accounts_part(struct join *join, struct subject *thread)
{
	struct subject *request = TAKE(thread->partner);

	if (!request)
		return;
	request->partner = NULL;
	request->last_handover = join->handovers;
	change_state(join, request, THREAD_BLOCKED);
	request->left_at.frames.count = 0;
	request->cause.kind = WAIT_HANDOFF;
}

/* Returns as much of `ns` as one sample may stand for, and shows the rest. */
static u64 limit_to_sample(struct join *join, struct subject *subject, u64 ns)
{
	const u64 most = join->events.sample_gap_ns * PERIODS_PER_SAMPLE_MAX;

	if (join->events.sampled && (!most || ns <= most))
		return ns;
	show_slice(join, subject, &(struct state_slice){ THREAD_RUNNING, .ns = ns - most });
	return most;
}

void accounts_weigh(struct join *join, struct subject *subject, struct moment *moment, u64 samples)
{
	const u64 ns = subject->owed[THREAD_RUNNING] / samples, period = join->events.sample_gap_ns;

	subject->owed[THREAD_RUNNING] -= ns;
	moment->weight_ns = limit_to_sample(join, subject, ns);
	if (!subject->was_sampled && ns < period)
		first_samples_add(&join->first_samples, subject->comm, moment_stack(moment),
				  period - ns);
	subject->was_sampled = true;
}

static void note_sample(struct join *join, struct subject *subject, const struct moment *moment)
{
	const struct record *record = moment->record;
	struct journal_source source = {
		.event = record->event,
		.addr = record->addr,
		.pid = record->pid,
		.tid = record->tid,
		.misc = record->header->misc,
		.body_size = record->body_size,
	};
	struct journal_entry entry = {
		.from = record->time,
		.until = record->time,
		.amount = record->period,
		.samples = 1,
		.cpu = record->cpu,
		.state = THREAD_RUNNING,
		.shown = subject->open.count,
	};

	start_journal(join, subject);
	if (moment->comm)
		memcpy(source.comm, moment->comm, strnlen(moment->comm, sizeof(source.comm) - 1));
	entry.stack = dictionary_add_stack(join->journals.dictionary, moment_stack(moment));
	entry.source = dictionary_add_source(join->journals.dictionary, &source, record->body);
	journal_add(&join->journals, subject->journal, &entry);
}

void accounts_sample(struct join *join, struct subject *subject, struct moment *moment, bool is_own)
{
	const bool divides_time = moment->record->event == join->events.sampled;

	if (is_own && subject->state == THREAD_RUNNING)
		count_time(join, subject, join->now);
	if (has_journals(join) && (divides_time || !subject->open.count))
		note_sample(join, subject, moment);
	if (!divides_time || !is_covered(join, subject))
		return;
	if (is_own && join->options->off_cpu && !subject->exited)
		accounts_weigh(join, subject, moment, 1);
	if (is_tallied(subject))
		tally(join, subject, THREAD_RUNNING, moment_stack(moment), 1);
}

void accounts_pause(struct join *join, struct subject *subject)
{
	u64 *owed = &subject->owed[THREAD_RUNNING];

	show_held_waits(join, subject);
	*owed = limit_to_sample(join, subject, *owed);
}

void accounts_close(struct join *join, struct subject *subject)
{
	struct state_slice slice = { .state = THREAD_RUNNING };
	u64 *owed = &subject->owed[THREAD_RUNNING];

	for (accounts_pause(join, subject); *owed; *owed -= slice.ns) {
		slice.ns = first_samples_take(&join->first_samples, subject->comm, *owed,
					      &slice.stack);
		show_slice(join, subject, &slice);
	}
}
