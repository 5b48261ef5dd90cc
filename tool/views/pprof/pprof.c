/* The pprof view: gives each counted stack its measures and its labels. */
#include "views/pprof/pprof.h"

#include "base/guard.h"
#include "records/clock_event.h"
#include "records/schema/leaves.h"
#include "views/aggregates/rows.h"
#include "views/aggregates/unit.h"
#include "views/pprof/span_labels.h"
#include "views/profile/counter.h"

#define HEAD_WORDS (sizeof(struct stack_head) / sizeof(u32))

enum time_measure {
	MEASURE_CPU = 1,
	MEASURE_OFF_CPU,
	MEASURE_WALL,
};

struct total {
	u32 stack;
	struct tally tally;
};

struct pprof {
	struct counter counter;
	struct tallies tallies;
	VEC(struct stack_head) of_events; /* the measures of each, by its index */
	VEC(struct total) totals;	  /* of cumulative aggregates */

	bool awaits_spans;
	struct span_labels span_labels;

	/* The stack that is being counted. */
	u32_list key;
	struct tally tally;
	VEC(struct label_value) labels;
	const struct weighted_stack *row;
	struct out text;
};

static struct pprof *pprof_of(struct counter *counter)
{
	return container_of(counter, struct pprof, counter);
}

static u32 text_id(struct pprof *pprof, const char *text)
{
	return spots_add_text(&pprof->tallies.spots, text);
}

static u32 measure_of(struct pprof *pprof, const char *name, const char *ending, const char *unit)
{
	struct tallies *tallies = &pprof->tallies;
	struct measure wanted;

	pprof->text.size = 0;
	out_string(&pprof->text, name);
	out_string(&pprof->text, ending);
	wanted = (struct measure){ text_id(pprof, out_text(&pprof->text)), text_id(pprof, unit) };
	vec_for_each(measure, &tallies->measures)
		if (measure->name == wanted.name && measure->unit == wanted.unit)
			return measure - tallies->measures.items + 1;
	vec_push(&tallies->measures, wanted);
	return tallies->measures.count;
}

/* 0 if the kernel varies it. */
static u64 period_of(const struct perf_event_attr *attr)
{
	if (!attr->freq)
		return attr->sample_period;
	return perf_attr_is_clock(attr) && attr->sample_freq ? NS_PER_SECOND / attr->sample_freq :
							       0;
}

static bool has_several_sampled(const struct catalog *catalog)
{
	u32 count = 0;

	vec_for_each(event, &catalog->events)
		count += (*event)->kind == EVENT_SAMPLED;
	return count > 1;
}

/* The samples, and how much they stand for. A lone clock has the names of Go's CPU profiles. */
static struct stack_head measure_samples(struct pprof *pprof, const struct event *event,
					 bool has_amounts)
{
	const bool several = has_several_sampled(pprof->counter.output.catalog);
	const bool clock = perf_attr_is_clock(&event->attr);
	struct stack_head head = {};

	head.measures[0] = several ? measure_of(pprof, event->name, "_samples", "count") :
				     measure_of(pprof, "samples", "", "count");
	if (has_amounts)
		head.measures[1] = measure_of(pprof, clock && !several ? "cpu" : event->name, "",
					      clock ? "nanoseconds" : "count");
	if (!pprof->tallies.main_measure) {
		pprof->tallies.main_measure = head.measures[has_amounts];
		pprof->tallies.period = period_of(&event->attr);
	}
	return head;
}

/* A pipe may add events at any time. */
static void measure_new_events(struct pprof *pprof)
{
	const struct catalog *catalog = pprof->counter.output.catalog;

	while (pprof->of_events.count < catalog->events.count) {
		const struct event *event = catalog->events.items[pprof->of_events.count];
		struct stack_head head = {};

		if (event->kind == EVENT_SAMPLED)
			head = measure_samples(pprof, event, true);
		vec_push(&pprof->of_events, head);
	}
}

static struct stack_head measure_counted_samples(struct pprof *pprof)
{
	const struct event *event = &pprof->counter.output.catalog->counted;

	return measure_samples(pprof, event, period_of(&event->attr));
}

/* The weight of a histogram's key is its count, whatever the unit of its values. */
static struct stack_head measure_key(struct pprof *pprof, const struct weighted_stack *key)
{
	const struct distribution *distribution = key->distribution;
	const enum aggregate_kind kind = distribution->head->kind;
	const char *unit = unit_of(key->name)->name;
	struct stack_head head = {};

	if (distribution->head->flags & AGGREGATE_OF_SAMPLES) {
		pprof->tally.values[1] =
			key->weight * period_of(&pprof->counter.output.catalog->counted.attr);
		return measure_counted_samples(pprof);
	}
	if (kind == AGGREGATE_SUM || kind == AGGREGATE_MAP || kind == AGGREGATE_COUNT) {
		head.measures[0] =
			measure_of(pprof, key->name, "", kind == AGGREGATE_COUNT ? "count" : unit);
		return head;
	}
	head.measures[0] = measure_of(pprof, key->name, "_count", "count");
	if (kind != AGGREGATE_MINIMUM && kind != AGGREGATE_MAXIMUM &&
	    !(distribution->head->flags & AGGREGATE_BUCKETS_ONLY)) {
		head.measures[1] = measure_of(pprof, key->name, "_sum", unit);
		pprof->tally.values[1] = (s64)MIN(MAX(distribution->sum, INT64_MIN), INT64_MAX);
	}
	return head;
}

static void declare_time_measures(struct pprof *pprof)
{
	measure_of(pprof, "cpu", "", "nanoseconds");
	measure_of(pprof, "off_cpu", "", "nanoseconds");
	pprof->tallies.main_measure = measure_of(pprof, "wall", "", "nanoseconds");
}

static struct stack_head measure_time(struct pprof *pprof, const struct counted *counted)
{
	const enum thread_state state = counted->slice ? counted->slice->state : THREAD_RUNNING;

	pprof->tally.values[1] = pprof->tally.values[0];
	return (struct stack_head){ .measures = { MEASURE_WALL,
						  state == THREAD_RUNNING ? MEASURE_CPU :
						  state == THREAD_UNSEEN  ? 0 :
									    MEASURE_OFF_CPU } };
}

/* Also sets the values. */
static struct stack_head measure(struct pprof *pprof, const struct counted *counted)
{
	pprof->tally = (struct tally){ { MIN(counted->weight, INT64_MAX) } };
	if (counted->key)
		return measure_key(pprof, counted->key);
	if (pprof->counter.output.spans->off_cpu)
		return measure_time(pprof, counted);
	if (pprof->counter.source != SOURCE_SAMPLES)
		return (struct stack_head){ .measures = {
						    measure_of(pprof, "events", "", "count") } };
	measure_new_events(pprof);
	pprof->tally.values[1] = MIN(counted->record->period, INT64_MAX);
	return pprof->of_events.items[counted->record->event->index];
}

/* A key may have only one value. */
static void add_label(struct pprof *pprof, const char *key, const char *text, s64 number)
{
	const struct label_value label = { text_id(pprof, key), text ? text_id(pprof, text) : 0,
					   number };

	vec_for_each(other, &pprof->labels)
		if (other->key == label.key)
			return;
	if (!text || label.text)
		vec_push(&pprof->labels, label);
}

static void label_field(const struct field *field, u32 offset, void *context)
{
	struct pprof *pprof = context;
	const struct aggregate_rows *rows = pprof->row->rows;
	const u8 *at = aggregate_key(&rows->aggregate, pprof->row->index) + offset;
	const char *name = !strcmp(field->name, "comm") ? "thread" :
			   *field->name			? field->name :
							  "key";

	if (field->display == DISPLAY_STACK)
		return;
	if (field->kind == FIELD_INTEGER && field->display == DISPLAY_PLAIN &&
	    field->size <= sizeof(u64)) {
		add_label(pprof, name, NULL, (s64)scalar_load(field, at));
		return;
	}
	pprof->text.size = 0;
	value_print_bare(&pprof->text, &(struct value){ &(struct value_type){ .root = field }, at,
							field->size, .context = &rows->context });
	add_label(pprof, name, out_text(&pprof->text), 0);
}

static void label_task(struct pprof *pprof, const struct counted *counted)
{
	const struct record *record = counted->record;
	const struct state_slice *slice = counted->slice;
	const char *span = counter_span_name(&pprof->counter);

	add_label(pprof, "thread", counted->comm, 0);
	if (record->pid != NO_TASK)
		add_label(pprof, "pid", NULL, record->pid);
	if (record->tid != NO_TASK)
		add_label(pprof, "tid", NULL, record->tid);
	if (span)
		add_label(pprof, "span", span, 0);
	if (!slice && record->event->kind != EVENT_SAMPLED)
		add_label(pprof, "event", event_short_name(record->event), 0);
	else if (!slice || slice->state == THREAD_RUNNING)
		add_label(pprof, "state", "running", 0);
	else
		add_label(pprof, "state", thread_state_name(slice->state), 0);
	if (slice && slice->state == THREAD_BLOCKED && wait_name(slice->cause.kind))
		add_label(pprof, "wait", wait_name(slice->cause.kind), 0);
}

static u32 label(struct pprof *pprof, const struct counted *counted)
{
	const struct weighted_stack *row = counted->key;

	pprof->labels.count = 0;
	pprof->row = row;
	if (row && row->distribution->head->flags & AGGREGATE_OF_SAMPLES)
		add_label(pprof, "state", "running", 0);
	if (row)
		schema_each_leaf(row->rows->key_schema, row->rows->aggregate.head.key_size,
				 label_field, pprof);
	else
		label_task(pprof, counted);
	return intern_bytes(&pprof->tallies.labels, pprof->labels.items,
			    pprof->labels.count * sizeof(*pprof->labels.items))
		->index;
}

static void start_stack(struct counter *counter, const struct counted *counted)
{
	struct pprof *pprof = pprof_of(counter);
	struct stack_head head = measure(pprof, counted);

	head.labels = label(pprof, counted);
	vec_reserve(&pprof->key, HEAD_WORDS);
	memcpy(pprof->key.items, &head, sizeof(head));
	pprof->key.count = HEAD_WORDS;
}

static void add_frames(struct counter *counter, struct stack stack, u32 pid)
{
	struct pprof *pprof = pprof_of(counter);

	spots_add_stack(&pprof->tallies.spots, counter->machine, pid, stack, &pprof->key);
}

static void add_note(struct counter *counter, const char *text, enum level_kind kind)
{
	struct pprof *pprof = pprof_of(counter);

	(void)kind;
	vec_push(&pprof->key, spots_add_note(&pprof->tallies.spots, text));
}

static void keep_for_spans(struct pprof *pprof, const struct counted *counted, u32 stack)
{
	const u64 end = counted->record->time;
	/* Running time that no sample stands for has no place in time. */
	const u64 ns =
		counted->slice && counted->slice->state != THREAD_RUNNING ? counted->slice->ns : 0;

	span_labels_keep(&pprof->span_labels, &pprof->tallies, counted->record->tid,
			 (struct tallied){ end - MIN(ns, end), end, stack, pprof->tally });
}

static void end_stack(struct counter *counter, const struct counted *counted)
{
	struct pprof *pprof = pprof_of(counter);
	struct tallies *tallies = &pprof->tallies;
	u32 stack;

	/* A reader leaves a sample with no frames out of its graphs. */
	if (pprof->key.count == HEAD_WORDS)
		add_note(counter, "[no stack]", LEVEL_USER);
	stack = tallies_stack(tallies, pprof->key.items, pprof->key.count * sizeof(u32));
	if (counted->key && counted->key->cumulative)
		vec_push(&pprof->totals, (struct total){ stack, pprof->tally });
	else
		tallies_add(tallies, stack, &pprof->tally);
	if (pprof->awaits_spans && !counted->key && counter->source != SOURCE_SCRIPT_EVENTS)
		keep_for_spans(pprof, counted, stack);
}

/* A request's span is not that of the thread which ends it. */
static void pprof_sample(struct view *view, const struct moment *moment)
{
	struct pprof *pprof = pprof_of(counter_of(view));
	const struct record *record = moment->record;
	u64 ns, request;
	u32 tid;

	counter_sample(view, moment);
	if (pprof->awaits_spans && event_is_span(record->event) &&
	    payload_span(record, &ns, &tid) && !payload_request(record, &request))
		span_labels_apply(&pprof->span_labels, &pprof->tallies, tid,
				  event_short_name(record->event),
				  record->time - MIN(ns, record->time), record->time);
}

static void drop_totals(struct counter *counter)
{
	pprof_of(counter)->totals.count = 0;
}

void pprof_count_from_here(struct view *view)
{
	struct pprof *pprof = pprof_of(counter_of(view));

	vec_for_each(total, &pprof->totals)
		pprof->tallies.values.items[total->stack].values[0] -= total->tally.values[0];
}

/* They would undo the randomization of the kernel's and the target's address spaces. */
static void hide_addresses(struct spots *spots)
{
	vec_for_each(spot, &spots->all)
		spot->offset = 0;
	vec_for_each(file, &spots->files)
		file->bias = file->lowest = file->highest = 0;
}

static void add_comment(struct pprof *pprof)
{
	if (pprof->text.size)
		vec_push(&pprof->tallies.comments, text_id(pprof, out_text(&pprof->text)));
	pprof->text.size = 0;
}

static void describe_run(struct pprof *pprof, const struct ledger *ledger)
{
	const struct counter *counter = &pprof->counter;
	const struct catalog *catalog = counter->output.catalog;

	if (catalog->reference_wall_ns && counter->last_time)
		pprof->tallies.start_unix_ns = catalog_wall_ns(catalog, counter->first_time);
	pprof->tallies.duration_ns = counter->last_time - counter->first_time;
	pprof->text.size = 0;
	if (catalog->hostname && *catalog->hostname)
		out_printf(&pprof->text, "Host: %s", catalog->hostname);
	add_comment(pprof);
	describe_gaps(&pprof->text, ledger);
	add_comment(pprof);
	if (pprof->span_labels.is_incomplete)
		out_string(&pprof->text, "The beginnings of some long spans lack the label span; "
					 "--during has them whole");
	add_comment(pprof);
}

static int pprof_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct pprof *pprof = pprof_of(counter_of(view));
	struct tallies *tallies = &pprof->tallies;

	/* A store of profiles expects the same measures of an idle target. */
	if (pprof->counter.source == SOURCE_SAMPLES)
		measure_new_events(pprof);
	if (!tallies->measures.count && pprof->counter.output.catalog->counted.name)
		measure_counted_samples(pprof);
	if (!tallies->measures.count)
		measure_of(pprof, "events", "", "count");
	tallies->main_measure = tallies->main_measure ?: 1;

	vec_for_each(total, &pprof->totals)
		tallies_add(tallies, total->stack, &total->tally);
	if (pprof->counter.output.options->is_public)
		hide_addresses(&tallies->spots);
	vec_for_each(spot, &tallies->spots.all)
		spots_name_late(&tallies->spots, pprof->counter.machine, spot);
	describe_run(pprof, ledger);
	tallies_encode(tallies, &pprof->counter.output.buffer);
	return output_flush(view, err);
}

static int pprof_start(struct output *output, struct error *err)
{
	static const struct counter_ops ops = { start_stack, add_frames, add_note, end_stack,
						drop_totals };
	struct pprof *pprof = pprof_of(counter_of(&output->view));

	pprof->tallies.spots.with_lines = !output->options->is_public;
	if (output->spans->off_cpu)
		declare_time_measures(pprof);
	/* --during knows its spans already, and --wakers shows some waits out of order. */
	vec_for_each(event, &output->catalog->events)
		pprof->awaits_spans |=
			event_is_span(*event) && !output->spans->during && !output->spans->wakers;
	output->view.sample = pprof_sample;
	return counter_start(&pprof->counter, &ops, err);
}

static void pprof_release(struct output *output)
{
	struct pprof *pprof = pprof_of(counter_of(&output->view));

	counter_release(&pprof->counter);
	tallies_free(&pprof->tallies);
	span_labels_free(&pprof->span_labels);
	vec_free(&pprof->of_events);
	vec_free(&pprof->totals);
	vec_free(&pprof->key);
	vec_free(&pprof->labels);
	out_free(&pprof->text);
}

const struct view_type pprof_view = {
	.name = "pprof",
	.size = sizeof(struct pprof),
	.view = COUNTER_VIEW(pprof_finish),
	.is_document = true,
	.is_binary = true,
	.traits = { .source_lines = true, .only_totals = true },
	.start = pprof_start,
	.release = pprof_release,
};
