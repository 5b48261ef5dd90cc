#include "timeline/spans/journal/recall.h"

#include "timeline/spans/accounts.h"

struct recall {
	struct join *join;
	struct dictionary *dictionary;
	struct subject *subject;
	struct span *span;
	bool covers;
	struct kept_stack stack;

	/* In the current group. */
	u64 slices_end;
	u64 unweighed; /* the samples that have yet to share its running time */
};

static struct moment moment_of(const struct recall *recall, const struct journal_entry *entry,
			       struct record *record)
{
	const struct journal_source *source = dictionary_source(recall->dictionary, entry->source);

	*record = (struct record){
		.event = source->event ?: recall->join->events.switch_out,
		.pid = source->pid,
		.tid = source->tid,
		.cpu = entry->cpu == (u16)NO_CPU ? NO_CPU : entry->cpu,
		.body = source->body,
		.body_size = source->body_size,
		.addr = source->addr,
	};
	return (struct moment){
		.record = record,
		.comm = source->comm[0] ? source->comm : NULL,
		.machine = recall->join->machine,
	};
}

static void show_samples(struct recall *recall, const struct journal_entry *entry,
			 struct stack stack)
{
	struct join *join = recall->join;
	const bool weighs = join->options->off_cpu && join_divides_time(recall->join, entry);
	const struct perf_event_header header = {
		.type = PERF_RECORD_SAMPLE,
		.misc = dictionary_source(recall->dictionary, entry->source)->misc,
	};
	struct record record;
	struct moment moment = moment_of(recall, entry, &record);

	record.header = &header;
	record.ip = stack.depth ? stack.frames[0].address : 0;
	record.period = entry->amount / entry->samples;
	moment.stack = &stack;
	for (u32 left = entry->samples; left--;) {
		record.time = entry->until - (entry->until - entry->from) / entry->samples * left;
		if (weighs)
			accounts_weigh(join, recall->subject, &moment, recall->unweighed--);
		join->user->sample(join->user, &moment);
	}
}

static void show_slice(struct recall *recall, const struct journal_entry *entry, struct stack stack)
{
	struct join *join = recall->join;
	struct state_slice slice = { entry->state, entry->amount, .stack = stack };
	struct record record;
	const struct moment moment = moment_of(recall, entry, &record);

	if (entry->state == THREAD_RUNNING) {
		recall->subject->owed[THREAD_RUNNING] += entry->amount;
		return;
	}
	memcpy(&slice.cause, record.body, record.body_size);
	record.time = recall->slices_end;
	record.body_size = 0;
	/* Following its wakers takes other stacks from the dictionary. */
	if (join->options->wakers) {
		kept_stack_set(&recall->stack, stack);
		slice.stack = kept_stack_get(&recall->stack);
	}
	accounts_show(join, recall->subject, &moment, &slice,
		      journal_slice_is_exact(entry) ? entry->until : 0);
}

static void recall_entry(struct recall *recall, struct journal_entry *entry)
{
	const bool is_off_cpu = entry->state != THREAD_RUNNING;
	const bool tallies = recall->span->tallied &&
			     (is_off_cpu ? entry->amount : join_divides_time(recall->join, entry));
	const bool shows = recall->covers && !entry->shown;
	struct stack stack = {};

	if (!entry->samples) {
		recall->span->spent[entry->state] -= entry->amount;
		recall->slices_end += entry->amount;
	}
	if (tallies || shows)
		stack = dictionary_stack(recall->dictionary, entry->stack);
	if (tallies)
		slowest_tally(recall->span, entry->state,
			      functions_stack(&recall->join->functions, stack),
			      is_off_cpu ? entry->amount : entry->samples);
	if (shows)
		(entry->samples ? show_samples : show_slice)(recall, entry, stack);
	entry->shown |= shows;
}

void recall_span(struct join *join, struct subject *subject, struct span *span, bool covers)
{
	struct recall recall = { join, join->journals.dictionary, subject, span, .covers = covers };
	struct journal *journal = subject->journal;
	size_t at;

	if (!journal)
		return;
	span->is_cut_short = span->start < journal->forgotten_until;
	at = journal_cut(&join->journals, journal, span->start);
	while (at < journal->entries.count) {
		struct journal_entry *entries = journal->entries.items;
		const size_t end = journal_group_end(journal, at);

		recall.slices_end = entries[at].from;
		recall.unweighed = 0;
		for (size_t i = at; i < end; i++)
			if (!entries[i].shown && join_divides_time(join, &entries[i]))
				recall.unweighed += entries[i].samples;
		for (; at < end; at++)
			recall_entry(&recall, &entries[at]);
	}
	kept_stack_free(&recall.stack);
}

struct stack recall_last_sample(struct join *join, const struct subject *subject, u64 time)
{
	const struct journal *journal = subject->journal;

	for (size_t i = journal ? journal->entries.count : 0; i--;) {
		const struct journal_entry *entry = &journal->entries.items[i];

		if (entry->until < time)
			break;
		if (entry->samples)
			return dictionary_stack(join->journals.dictionary, entry->stack);
	}
	return (struct stack){};
}
