#include "capture/flight/triggers.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "capture/run/checkpoints.h"
#include "records/payload.h"
#include "timeline/spans/join_events.h"

/* A call of dump() may be about a span that ended up to this long before it. */
#define SPAN_STEP_NS (10 * NS_PER_MS)

static bool is_called(const struct event *event, const char *pattern)
{
	return event_is_shown(event) && event->kind != EVENT_SAMPLED &&
	       (!fnmatch(pattern, event->name, 0) || !fnmatch(pattern, event_short_name(event), 0));
}

static int fail_to_find(const struct catalog *catalog, const char *name, struct error *err)
{
	AUTO(out_free) struct out names = {};

	fail_usage(err, "--dump-on: no script sends an event %s", name);
	vec_for_each(event, &catalog->events)
		if ((*event)->kind == EVENT_SCRIPT)
			out_printf(&names, "%s, ", event_short_name(*event));
	return error_hint(err, "it takes %s%sa tracepoint, as SYSTEM:NAME", out_text(&names),
			  names.size ? "or " : "");
}

int triggers_init(struct triggers *triggers, const struct flight_options *options,
		  const struct catalog *catalog, struct error *err)
{
	*triggers = (struct triggers){
		.options = options,
		.catalog = catalog,
		.is_trigger = xcalloc(catalog->events.count, sizeof(bool)),
		.has_events = options->triggers.count || options->scripts_call_dump,
	};
	vec_for_each(name, &options->triggers) {
		bool found = false;

		vec_for_each(event, &catalog->events)
			if (is_called(*event, *name))
				found = triggers->is_trigger[(*event)->index] = true;
		if (!found)
			return fail_to_find(catalog, *name, err);
	}
	vec_for_each(event, &catalog->events)
		if (triggers->is_trigger[(*event)->index] || options->scripts_call_dump)
			triggers->may_need_spans |= event_is_span(*event);
	return 0;
}

/* Returns whether it is the first. */
static bool add(struct triggers *triggers, const char *name, u64 time, u64 count)
{
	struct pending *pending = &triggers->pending;
	const bool is_first = !pending->count;

	if (is_first)
		*pending =
			(struct pending){ .name = name,
					  .time = time,
					  .start = time - MIN(time, triggers->options->keep_ns) };
	pending->count += count;
	triggers->count += count;
	return is_first;
}

static void cover_span(struct pending *pending, const struct event *event, u64 start)
{
	pending->start = MIN(pending->start, start);
	pending->span = pending->span ?: event;
	pending->span_count += !strcmp(pending->span->name, event->name);
}

static void remember_span(struct triggers *triggers, u64 start, u64 end)
{
	const u64 step = end / SPAN_STEP_NS;
	u64 *starts = triggers->span_starts;

	if (step != triggers->span_step) {
		starts[1] = step == triggers->span_step + 1 ? starts[0] : UINT64_MAX;
		starts[0] = UINT64_MAX;
		triggers->span_step = step;
	}
	starts[0] = MIN(starts[0], start);
}

static bool take_sample(struct triggers *triggers, const struct record *sample)
{
	const bool is_trigger = triggers->is_trigger[sample->event->index];
	struct pending *pending = &triggers->pending;
	bool is_first = false;
	u64 duration, start;
	u32 tid;

	if (unlikely(is_trigger))
		is_first = add(triggers, event_short_name(sample->event), sample->time, 1);
	if (!triggers->may_need_spans || !payload_span(sample, &duration, &tid))
		return is_first;
	start = sample->time - MIN(duration, sample->time);
	remember_span(triggers, start, sample->time);
	if (is_trigger)
		cover_span(pending, sample->event, start);
	/* Of calls that come close together only the first has a time, so any span may be meant. */
	else if (pending->has_call)
		pending->start = MIN(pending->start, start);
	return is_first;
}

static bool take_call_or_signal(struct triggers *triggers, const struct record *record)
{
	const struct trigger_body *body = record->body;
	struct pending *pending = &triggers->pending;
	const u64 *starts = triggers->span_starts;

	add(triggers, body->is_signal ? "SIGUSR2" : "dump()", record->time, body->count);
	pending->is_urgent |= body->is_signal;
	pending->has_call |= !body->is_signal;
	if (!body->is_signal && record->time / SPAN_STEP_NS <= triggers->span_step + 1)
		pending->start = MIN(pending->start, MIN(starts[0], starts[1]));
	return true;
}

/* An event that was lost has still happened. */
static bool take_loss(struct triggers *triggers, const struct loss *loss, u64 time)
{
	if (loss->unit != LOST_EVENTS || loss->count == LOSS_UNKNOWN)
		return false;
	vec_for_each(event, &triggers->catalog->events)
		if (triggers->is_trigger[(*event)->index] &&
		    !strcmp(loss->subject, event_short_name(*event)))
			return add(triggers, event_short_name(*event), time, loss->count);
	return false;
}

/* The trigger event that a call which hangs would have become, or NULL. */
static const struct event *event_of_hang(const struct triggers *triggers,
					 const struct record *record)
{
	const struct unfinished *call = unfinished_in(record);

	for (u32 i = 0; call && call->flags & UNFINISHED_SLOW_CALL && i < call->event_count; i++)
		if (triggers->is_trigger[call->first_event + i])
			return triggers->catalog->events.items[call->first_event + i];
	return NULL;
}

static void cover_hang(struct triggers *triggers, const struct record *record)
{
	const struct event *event = event_of_hang(triggers, record);

	if (event)
		cover_span(&triggers->pending, event, unfinished_in(record)->start);
}

/* Someone who sends the signal is likely to be asking about a call that has not returned. */
static void take_checkpoint(struct triggers *triggers, const struct record *checkpoint)
{
	const struct checkpoint_body *body = checkpoint->body;
	struct record record;
	struct error never;

	for_each_record(header, body->records, checkpoint->body_size - sizeof(*body)) {
		record_parse(NULL, header, &record, &never);
		cover_hang(triggers, &record);
	}
}

bool triggers_take(struct triggers *triggers, const struct record *record)
{
	if (likely(record->header->type == PERF_RECORD_SAMPLE))
		return take_sample(triggers, record);
	if (record->private_kind == PRIVATE_TRIGGER)
		return take_call_or_signal(triggers, record);
	if (loss_in(record))
		return take_loss(triggers, loss_in(record), record->time);
	if (record->private_kind == PRIVATE_CHECKPOINT && triggers->pending.is_urgent)
		take_checkpoint(triggers, record);
	if (event_of_hang(triggers, record)) {
		add(triggers, event_short_name(event_of_hang(triggers, record)), record->time, 1);
		cover_hang(triggers, record);
	}
	return false;
}

void triggers_finish(struct triggers *triggers, u64 time)
{
	if (!triggers->has_events && !triggers->pending.count)
		add(triggers, "the end of the run", time, 1);
}

u64 triggers_allowed_at(const struct triggers *triggers)
{
	const u64 credit = (DUMP_BURST - 1) * DUMP_PERIOD_NS;
	const u64 after_gap = triggers->last_dump ? triggers->last_dump + DUMP_GAP_NS : 0;

	if (triggers->pending.is_urgent)
		return after_gap;
	return MAX(after_gap, triggers->paid_until - MIN(credit, triggers->paid_until));
}

u64 triggers_due_at(const struct triggers *triggers)
{
	return MAX(triggers->pending.time + triggers->options->after_ns,
		   triggers_allowed_at(triggers));
}

void triggers_served(struct triggers *triggers, u64 time)
{
	if (!triggers->pending.is_urgent)
		triggers->paid_until = MAX(triggers->paid_until, time) + DUMP_PERIOD_NS;
	triggers->last_dump = time;
	triggers->pending = (struct pending){};
}

void triggers_free(struct triggers *triggers)
{
	free(triggers->is_trigger);
}
