#include "views/profile/counter.h"

#include "records/stream/aggregate.h"
#include "timeline/spans/path/path.h"
#include "views/shown.h"

static enum profile_source source_of(const struct event *event)
{
	return event->kind == EVENT_SAMPLED    ? SOURCE_SAMPLES :
	       event->kind == EVENT_TRACEPOINT ? SOURCE_TRACEPOINTS :
						 SOURCE_SCRIPT_EVENTS;
}

/* The first of enum profile_source that the stream has. */
static enum profile_source choose_source(const struct output *output)
{
	enum profile_source best = SOURCE_UNDECIDED;

	if (output->spans->off_cpu)
		return SOURCE_TIME;
	if (output->catalog->has_stack_aggregates)
		best = SOURCE_AGGREGATES;
	vec_for_each(event, &output->catalog->events)
		if (event_is_shown(*event) && (!best || source_of(*event) < best))
			best = source_of(*event);
	return best;
}

static bool counts(struct counter *counter, enum profile_source source)
{
	if (unlikely(!counter->source))
		counter->source = choose_source(&counter->output);
	return counter->source == source;
}

static void cover(struct counter *counter, u64 start, u64 end)
{
	counter->first_time = counter->last_time ? MIN(counter->first_time, start) : start;
	counter->last_time = MAX(counter->last_time, end);
}

void counter_sample(struct view *view, const struct moment *moment)
{
	struct counter *counter = counter_of(view);
	const struct record *record = moment->record;
	const enum profile_source source =
		moment->weight_ns ? SOURCE_TIME : source_of(record->event);
	char spare[COMM_SIZE];
	const struct counted counted = {
		.origin = source == SOURCE_SAMPLES ? record->event->name : "",
		.comm = comm_or_tid(moment->comm, record->tid, spare),
		.weight = moment->weight_ns ?: 1,
		.record = record,
	};
	struct stack stack = {};

	counter->machine = moment->machine;
	if (!counts(counter, source))
		return;
	cover(counter, record->time - MIN(moment->weight_ns, record->time), record->time);
	if (source <= SOURCE_SAMPLES || output_shows_stacks(&counter->output, record->event))
		stack = output_stack(&counter->output, moment);
	counter->ops->start(counter, &counted);
	counter->ops->add_frames(counter, stack, record->pid);
	if (!stack.depth && source > SOURCE_SAMPLES)
		counter->ops->add_note(counter, record->event->name,
				       source == SOURCE_TRACEPOINTS ? LEVEL_KERNEL : LEVEL_BPF);
	counter->ops->end(counter, &counted);
}

static void add_note(struct counter *counter, const char *prefix, const char *name,
		     enum level_kind kind)
{
	struct out *note = &counter->note;

	note->size = 0;
	out_char(note, '[');
	out_string(note, prefix);
	out_string(note, name);
	out_char(note, ']');
	counter->ops->add_note(counter, out_text(note), kind);
}

static void add_waker(struct counter *counter, const struct named_task *waker,
		      const struct interned *stack, enum level_kind kind)
{
	add_note(counter, "waker:", waker->comm, kind);
	if (!counter->output.hides_stacks)
		counter->ops->add_frames(counter, functions_frames(stack), waker->pid);
}

/* The levels of the wakers in turn, down to this one. The first waiter's are there already. */
static void add_wakers(struct counter *counter, const struct activity *activity)
{
	if (!activity->waiter)
		return;
	add_wakers(counter, activity->waiter);
	add_waker(counter, &activity->waiter->cause.task, activity->stack, LEVEL_TASK);
	if (activity->state != THREAD_RUNNING || !activity->stack)
		add_note(counter, "", thread_state_name(activity->state),
			 LEVEL_STATE + activity->state);
}

static void add_cause(struct counter *counter, const struct activity *last)
{
	const enum level_kind kind = LEVEL_STATE + last->state;

	if (last->cause.kind == WAIT_THREAD)
		add_waker(counter, &last->cause.task, last->waker_stack, kind);
	else if (last->cause.kind == WAIT_BEHIND)
		add_note(counter, "behind:", last->cause.task.comm, kind);
	else if (last->cause.kind)
		add_note(counter, "", wait_name(last->cause.kind) ?: "throttled", kind);
}

void counter_slice(struct view *view, const struct moment *moment, const struct state_slice *slice)
{
	struct counter *counter = counter_of(view);
	const struct record *record = moment->record;
	char spare[COMM_SIZE];
	const struct counted counted = {
		.origin = "",
		.comm = comm_or_tid(moment->comm, record->tid, spare),
		.weight = slice->ns,
		.record = record,
		.slice = slice,
	};

	counter->machine = moment->machine;
	cover(counter, record->time - MIN(slice->ns, record->time), record->time);
	counter->ops->start(counter, &counted);
	counter->ops->add_frames(counter, output_slice_stack(&counter->output, slice), record->pid);
	add_note(counter, "", thread_state_name(slice->state), LEVEL_STATE + slice->state);
	if (slice->waker) {
		add_wakers(counter, slice->waker);
		add_cause(counter, slice->waker);
	}
	counter->ops->end(counter, &counted);
}

static void count_key(const struct weighted_stack *key, void *context)
{
	struct counter *counter = context;
	const struct counted counted = { key->name, key->comm, key->weight, .key = key };

	counter->ops->start(counter, &counted);
	counter->ops->add_frames(counter, key->stack, NO_TASK);
	if (!key->comm && !key->stack.depth)
		counter->ops->add_note(counter, "[no stack]", LEVEL_USER);
	counter->ops->end(counter, &counted);
}

/* Says once that the picture has no place for this aggregate. */
static void note_left_out(struct counter *counter, const struct aggregate *aggregate)
{
	const char *name = aggregate->name;

	/* Whoever keeps the output in memory has another use for the rest. */
	if (aggregate->head.row_count && !counter->output.options->in_memory &&
	    !intern_bytes(&counter->left_out, name, strlen(name))->value++)
		notice("the format %s leaves out the aggregate %s; text and json show it",
		       counter->output.type->name, name);
}

void counter_aggregate(struct view *view, const struct moment *moment)
{
	struct counter *counter = counter_of(view);
	const bool is_counted = counts(counter, SOURCE_AGGREGATES);
	struct aggregate aggregate;

	counter->machine = moment->machine;
	if (aggregate_decode(moment->record, &aggregate)) {
		if (!is_counted || !aggregate_has_stacks(&aggregate))
			note_left_out(counter, &aggregate);
		if (is_counted)
			cover(counter, aggregate.head.start, aggregate.head.end);
		if (aggregate.head.flags & AGGREGATE_CUMULATIVE &&
		    aggregate.head.end != counter->totals_time) {
			counter->totals_time = aggregate.head.end;
			counter->ops->drop_totals(counter);
		}
	}
	if (is_counted)
		aggregate_each_stack(counter->output.catalog, moment, count_key, counter);
}

int counter_start(struct counter *counter, const struct counter_ops *ops, struct error *err)
{
	counter->ops = ops;
	/* A pipe may yet add events, so its source is chosen at the first sample. */
	if (counter->output.catalog->piped)
		return 0;
	counter->source = choose_source(&counter->output);
	if (counter->source)
		return 0;
	fail(err, "there are no samples, events or stacks for the format %s",
	     counter->output.type->name);
	return error_hint(err, "sample with -F 999 -g, or use the format text or json");
}

void counter_release(struct counter *counter)
{
	intern_free(&counter->left_out);
	out_free(&counter->note);
}

const char *counter_span_name(const struct counter *counter)
{
	const struct span_options *spans = counter->output.spans;

	vec_for_each(event, &counter->output.catalog->events)
		if (spans->during && !spans->event && event_is_span(*event))
			return event_short_name(*event);
	return spans->event;
}

void describe_gaps(struct out *out, const struct ledger *ledger)
{
	const size_t start = out->size;

	vec_for_each(loss, &ledger->losses) {
		if (loss->count == LOSS_UNKNOWN || loss->unit == LOST_DETAILS ||
		    loss->cause == LOSS_LATE)
			continue;
		out_string(out, out->size > start ? "; " : "Incomplete. Lost ");
		loss_describe(out, loss);
	}
}
