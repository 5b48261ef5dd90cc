#include "timeline/timeline.h"

#include "base/alloc.h"
#include "base/containers/cursor.h"
#include "records/stream/aggregate.h"
#include "records/stream/private.h"
#include "timeline/spans/window.h"

struct timeline {
	struct record_sink sink;
	const struct catalog *catalog;
	const struct timeline_filter *filter; /* NULL if it lets everything pass */
	struct view *view;
	struct machine *machine;
	struct ledger ledger;
	struct payload_context context;
	const struct record *current;
	u64 script_symbol; /* the address that the last PRIVATE_SCRIPT_SYMBOL announced */
	bool script_symbol_due;
	u32 epoch;

	struct join *join;     /* or NULL */
	struct window *window; /* in front of `sink`, or NULL */
	struct join_user join_user;
	struct window_user window_user;
	bool shows_report, report_replaces_samples;
};

static const char *find_symbol(const struct payload_context *context, u64 address, u64 *offset)
{
	const struct timeline *timeline = container_of(context, const struct timeline, context);
	const struct frame *frame = machine_frame_in(timeline->machine, timeline->current, address);

	*offset = frame->offset;
	return frame->symbol;
}

static bool list_admits(const u32_list *list, u32 value)
{
	return !list->count || sorted_has(list, value);
}

static NEVER_INLINE bool filter_admits(const struct timeline_filter *filter,
				       const struct moment *moment)
{
	const struct record *record = moment->record;

	if (record->time < filter->from_time ||
	    (filter->until_time && record->time > filter->until_time) ||
	    !list_admits(&filter->pids, record->pid) || !list_admits(&filter->tids, record->tid) ||
	    !list_admits(&filter->cpus, record->cpu))
		return false;
	vec_for_each(comm, &filter->comms)
		if (moment->comm && strcmp(*comm, moment->comm) == 0)
			return true;
	return !filter->comms.count;
}

/* For its user stack, under perf's --call-graph fp,defer. */
static bool may_have_waited(const struct record *record)
{
	return record->event &&
	       load_u64(&record->event->attr.read_format + 1) & ATTR_DEFERS_CALLCHAIN;
}

static NEVER_INLINE void count_late(struct ledger *ledger)
{
	const struct loss late = loss_of(LOSS_LATE, LOST_RECORDS, 1, NULL);

	ledger->late++;
	ledger_add(ledger, &late);
}

static void note_time(struct ledger *ledger, const struct record *record)
{
	if (unlikely(!record->time || record->private_kind))
		return;
	if (unlikely(!ledger->first_time))
		ledger->first_time = record->time;
	if (likely(record->time >= ledger->last_time))
		ledger->last_time = record->time;
	else if (!may_have_waited(record))
		count_late(ledger);
}

static void count_unfinished(struct ledger *ledger, const struct record *record)
{
	ledger->unfinished += unfinished_in(record) != NULL;
	ledger->knows_unfinished |= record->private_kind == PRIVATE_STOPPED;
}

static void note_dump(struct ledger *ledger, const struct record *record)
{
	if (record->private_kind != PRIVATE_DUMP || record->body_size < sizeof(ledger->dump))
		return;
	memcpy(&ledger->dump, record->body, sizeof(ledger->dump));
	ledger->dump.trigger[sizeof(ledger->dump.trigger) - 1] = '\0';
}

static void count_sample(struct ledger *ledger, const struct record *sample)
{
	const enum event_kind kind = sample->event->kind;

	ledger->samples += kind == EVENT_SAMPLED;
	ledger->events += kind != EVENT_SAMPLED && kind != EVENT_SWITCH_OUT;
}

static inline bool is_admitted(const struct timeline *timeline, const struct moment *moment)
{
	return likely(!timeline->filter) || filter_admits(timeline->filter, moment);
}

static void take_sample(struct timeline *timeline, struct moment *moment)
{
	const struct record *record = moment->record;
	bool shown = true;

	moment->comm = machine_comm(timeline->machine, record->pid, record->tid);
	if (unlikely(timeline->join))
		shown = join_take(timeline->join, moment) &&
			(record->event->schema || !timeline->report_replaces_samples);
	if (unlikely(record->event->kind == EVENT_SWITCH_OUT) || !is_admitted(timeline, moment))
		return;
	count_sample(&timeline->ledger, record);
	if (likely(shown && timeline->view->sample))
		timeline->view->sample(timeline->view, moment);
}

static void take_loss(struct timeline *timeline, const struct moment *moment,
		      const struct loss *loss)
{
	ledger_add(&timeline->ledger, loss);
	/* These leave no gap among the events and samples, so only the summary shows them. */
	if (loss->count == LOSS_UNKNOWN || loss->unit == LOST_DETAILS ||
	    loss->unit == LOST_SIDEBAND)
		return;
	if (timeline->view->loss)
		timeline->view->loss(timeline->view, moment, loss);
}

static bool is_script_symbol(struct timeline *timeline, const struct record *record)
{
	const struct ksymbol_body *symbol = record->body;

	if (record->private_kind == PRIVATE_SCRIPT_SYMBOL && record->body_size >= sizeof(u64)) {
		timeline->script_symbol = load_u64(record->body);
		timeline->script_symbol_due = true;
	}
	if (record->header->type != PERF_RECORD_KSYMBOL || !timeline->script_symbol_due ||
	    symbol->address != timeline->script_symbol)
		return false;
	timeline->script_symbol_due = false;
	return true;
}

static void count_aggregate(struct ledger *ledger, const struct aggregate *aggregate)
{
	if (aggregate->head.flags & AGGREGATE_OF_SAMPLES)
		for (u32 i = 0; i < aggregate->head.cell_count; i++)
			ledger->samples += aggregate->cells[i].count;
}

/* Of the filters, only --time applies: an interval is shown if it overlaps the range. */
static void take_aggregate(struct timeline *timeline, const struct moment *moment)
{
	const struct timeline_filter *filter = timeline->filter;
	struct aggregate aggregate;

	if (aggregate_decode(moment->record, &aggregate)) {
		if (filter && (aggregate.head.end < filter->from_time ||
			       (filter->until_time && aggregate.head.start > filter->until_time)))
			return;
		if (!(aggregate.head.flags & AGGREGATE_PREVIEW))
			count_aggregate(&timeline->ledger, &aggregate);
		else if (!timeline->view->shows_previews)
			return;
	}
	if (timeline->view->aggregate)
		timeline->view->aggregate(timeline->view, moment);
}

static NEVER_INLINE void take_other(struct timeline *timeline, struct moment *moment)
{
	const struct record *record = moment->record;
	struct view *view = timeline->view;
	const struct loss *loss = loss_in(record);

	machine_apply(timeline->machine, record);
	timeline->epoch += !record_is_scheduling(record);
	moment->of_script = is_script_symbol(timeline, record);
	if (record->tid != NO_TASK)
		moment->comm = machine_comm(timeline->machine, record->pid, record->tid);
	if (timeline->join)
		join_take(timeline->join, moment);
	if (loss)
		take_loss(timeline, moment, loss);
	count_unfinished(&timeline->ledger, record);
	note_dump(&timeline->ledger, record);
	if (record->private_kind == PRIVATE_AGGREGATE)
		take_aggregate(timeline, moment);
	if (record->header->type < RECORD_USER_TYPES && view->sideband &&
	    is_admitted(timeline, moment))
		view->sideband(view, moment);
}

static int put(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct timeline *timeline = container_of(sink, struct timeline, sink);
	struct view *view = timeline->view;
	struct moment moment = {
		.record = record,
		.context = &timeline->context,
		.machine = timeline->machine,
		.epoch = timeline->epoch,
	};

	timeline->current = record;
	note_time(&timeline->ledger, record);
	if (likely(record->header->type == PERF_RECORD_SAMPLE))
		take_sample(timeline, &moment);
	else
		take_other(timeline, &moment);
	return view_flush_if_large(view, err);
}

static int put_in_ledger(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct timeline *timeline = container_of(sink, struct timeline, sink);

	(void)err;
	note_time(&timeline->ledger, record);
	if (likely(record->header->type == PERF_RECORD_SAMPLE))
		count_sample(&timeline->ledger, record);
	else if (loss_in(record))
		ledger_add(&timeline->ledger, loss_in(record));
	else
		count_unfinished(&timeline->ledger, record);
	return 0;
}

static int flush(struct record_sink *sink, u64 now, struct error *err)
{
	struct timeline *timeline = container_of(sink, struct timeline, sink);
	struct view *view = timeline->view;

	if (view && view->refresh && view->refresh(view, &timeline->ledger, now, err))
		return -1;
	return view ? view->flush(view, err) : 0;
}

static int finish(struct record_sink *sink, struct error *err)
{
	struct timeline *timeline = container_of(sink, struct timeline, sink);

	if (timeline->join)
		join_finish(timeline->join);
	if (timeline->machine)
		machine_finish(timeline->machine);
	if (timeline->shows_report)
		timeline->view->slowest(timeline->view, timeline_slowest(timeline));
	return timeline->view ? timeline->view->finish(timeline->view, &timeline->ledger, err) : 0;
}

/* A long sleep may begin before the filter's times, or end after them. */
static void clip_slice(const struct timeline_filter *filter, u64 *end, u64 *ns)
{
	const u64 start = MAX(*end - MIN(*ns, *end), filter->from_time);

	*end = MIN(*end, filter->until_time ?: UINT64_MAX);
	*ns = *end - MIN(start, *end);
}

static void take_slice(struct join_user *user, const struct moment *moment,
		       const struct state_slice *slice)
{
	struct timeline *timeline = container_of(user, struct timeline, join_user);
	struct record record = *moment->record;
	struct moment at_end = *moment;
	struct state_slice part = *slice;

	if (timeline->filter && slice->state != THREAD_RUNNING)
		clip_slice(timeline->filter, &record.time, &part.ns);
	at_end.record = &record;
	if (timeline->view->slice && !timeline->report_replaces_samples && part.ns &&
	    is_admitted(timeline, &at_end))
		timeline->view->slice(timeline->view, &at_end, &part);
}

static void take_recalled_sample(struct join_user *user, struct moment *moment)
{
	struct timeline *timeline = container_of(user, struct timeline, join_user);
	const struct record *current = timeline->current;

	moment->context = &timeline->context;
	timeline->current = moment->record;
	if (timeline->view->sample && !timeline->report_replaces_samples &&
	    is_admitted(timeline, moment))
		timeline->view->sample(timeline->view, moment);
	timeline->current = current;
}

static void take_join_loss(struct join_user *user, const struct moment *moment,
			   const struct loss *loss)
{
	take_loss(container_of(user, struct timeline, join_user), moment, loss);
}

static bool admits_span(struct join_user *user, const struct moment *moment)
{
	return is_admitted(container_of(user, struct timeline, join_user), moment);
}

static bool preview(struct window_user *user, const struct record *record, u64 held_since)
{
	return join_preview(container_of(user, struct timeline, window_user)->join, record,
			    held_since);
}

static int add_join(struct timeline *timeline, const struct span_options *spans, struct error *err)
{
	timeline->join_user =
		(struct join_user){ take_slice, take_join_loss, take_recalled_sample, admits_span };
	timeline->join = join_create(timeline->catalog, spans, &timeline->join_user, err);
	if (!timeline->join)
		return -1;
	timeline->shows_report = spans->slowest && timeline->view->slowest;
	timeline->report_replaces_samples =
		timeline->shows_report && !timeline->view->takes_samples_too;
	timeline->window_user = (struct window_user){ preview, &timeline->sink };
	if (spans->during)
		timeline->window = window_create(spans->window_ns ?: SPAN_WINDOW_DEFAULT_NS,
						 &timeline->window_user);
	return 0;
}

struct timeline *timeline_create(const struct catalog *catalog,
				 const struct timeline_options *options, struct view *view,
				 struct error *err)
{
	struct timeline *timeline = NEW(struct timeline);
	const bool joins = options->spans.during || options->spans.off_cpu;
	struct machine_options machine = options->machine;
	const struct timeline_filter *filter;

	timeline->sink = (struct record_sink){ view ? put : put_in_ledger, flush, finish };
	timeline->catalog = catalog;
	if (!view)
		return timeline;
	timeline->view = view;
	machine.forgets_exited = !joins;
	timeline->machine = machine_create(catalog, &machine);
	timeline->context.symbol = find_symbol;
	filter = &options->filter;
	if (filter->comms.count || filter->pids.count || filter->tids.count || filter->cpus.count ||
	    filter->from_time || filter->until_time)
		timeline->filter = filter;
	if (joins && add_join(timeline, &options->spans, err)) {
		timeline_free(timeline);
		return NULL;
	}
	return timeline;
}

struct record_sink *timeline_sink(struct timeline *timeline)
{
	return timeline->window ? window_sink(timeline->window) : &timeline->sink;
}

const struct slowest *timeline_slowest(const struct timeline *timeline)
{
	return timeline->join ? join_slowest(timeline->join) : NULL;
}

struct ledger *timeline_ledger(struct timeline *timeline)
{
	return &timeline->ledger;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	window_free(timeline->window);
	join_free(timeline->join);
	if (timeline->machine)
		machine_free(timeline->machine);
	ledger_free(&timeline->ledger);
	free(timeline);
}
