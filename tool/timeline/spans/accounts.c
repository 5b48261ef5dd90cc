#include "timeline/spans/accounts.h"

/* Running time that one sample may stand for, in sampling periods. The rest is unsampled. */
#define PERIODS_PER_SAMPLE_MAX 8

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
		       struct stack stack)
{
	struct journal_source source = { .pid = subject->pid, .tid = subject->tid };

	memcpy(source.comm, subject->comm, sizeof(source.comm));
	entry.amount = entry.until - entry.from;
	entry.cpu = subject->cpu;
	entry.stack = dictionary_add_stack(join->journals.dictionary, stack);
	entry.source = dictionary_add_source(join->journals.dictionary, &source, NULL);
	journal_add(&join->journals, subject->journal, &entry);
}

static void start_journal(struct join *join, struct subject *subject)
{
	const struct journal_entry before = { .until = subject->since, .state = THREAD_UNSEEN };

	if (subject->journal)
		return;
	subject->journal = journal_create(&join->journals);
	if (join->timed)
		note_slice(join, subject, before, (struct stack){});
}

static struct stack slice_stack(const struct subject *subject)
{
	return subject->state == THREAD_RUNNING ? (struct stack){} :
						  kept_stack_get(&subject->left_at);
}

static void count_time(struct join *join, struct subject *subject, u64 time)
{
	const struct journal_entry entry = {
		.from = subject->since,
		.until = time,
		.state = subject->state,
		.shown = subject->open.count,
	};

	if (time <= subject->since)
		return;
	if (join->timed && is_counted(join, subject)) {
		subject->spent[subject->state] += time - subject->since;
		subject->owed[subject->state] += time - subject->since;
	}
	if (join->timed && join->options->during) {
		start_journal(join, subject);
		note_slice(join, subject, entry, slice_stack(subject));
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

void accounts_settle(struct join *join, struct subject *subject, u64 time)
{
	struct state_slice slice = { .state = subject->state, .stack = slice_stack(subject) };

	count_time(join, subject, time);
	slice.ns = subject->owed[slice.state];
	if (slice.state == THREAD_RUNNING || !slice.ns)
		return;
	subject->owed[slice.state] = 0;
	if (is_tallied(subject))
		tally(join, subject, slice.state, slice.stack, slice.ns);
	show_slice(join, subject, &slice);
}

void accounts_change_state(struct join *join, struct subject *subject, enum thread_state state)
{
	accounts_settle(join, subject, join->now);
	subject->state = state;
	if (state == THREAD_RUNNING || state == THREAD_UNSEEN)
		subject->left_at.frames.count = 0;
}

/* Returns as much of `ns` as one sample may stand for, and shows the rest. */
static u64 limit_to_sample(struct join *join, const struct subject *subject, u64 ns)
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
	if (join->options->during && (divides_time || !subject->open.count))
		note_sample(join, subject, moment);
	if (!divides_time || !is_covered(join, subject))
		return;
	if (is_own && join->options->off_cpu)
		accounts_weigh(join, subject, moment, 1);
	if (is_tallied(subject))
		tally(join, subject, THREAD_RUNNING, moment_stack(moment), 1);
}

void accounts_pause(struct join *join, struct subject *subject)
{
	u64 *owed = &subject->owed[THREAD_RUNNING];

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
