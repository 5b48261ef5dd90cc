#include "timeline/spans/join_events.h"

#include "base/guard.h"
#include "records/clock_event.h"

static bool is_called(const struct event *event, const char *name)
{
	return !strcmp(event->name, name) || !strcmp(event_short_name(event), name);
}

static int hint_at_spans(const struct catalog *catalog, struct error *err)
{
	AUTO(out_free) struct out names = {};

	vec_for_each(event, &catalog->events)
		if (event_is_span(*event))
			out_printf(&names, "%s%s", names.size ? ", " : "",
				   event_short_name(*event));
	if (names.size)
		return error_hint(err, "--during takes one of: %s", out_text(&names));
	return error_hint(err, "a script makes a span with emit_span(EVENT, ns, ...)");
}

static int find_spans(struct join_events *events, const struct catalog *catalog, const char *name,
		      struct error *err)
{
	bool exists = false, ambiguous = false;

	vec_for_each(event, &catalog->events) {
		if (name && !is_called(*event, name))
			continue;
		exists = true;
		if (!event_is_span(*event))
			continue;
		vec_push(&events->spans, *event);
		ambiguous |= !is_called(events->spans.items[0], (*event)->name);
	}
	if (ambiguous)
		fail_usage(err, "several events are spans");
	else if (events->spans.count)
		return 0;
	else if (!name)
		fail(err, "no event is a span");
	else
		fail(err, exists ? "the event %s is no span" : "there is no event %s", name);
	return hint_at_spans(catalog, err);
}

static u64 sample_gap(const struct perf_event_attr *attr)
{
	if (attr->freq)
		return attr->sample_freq ? NS_PER_SECOND / attr->sample_freq : 0;
	return perf_attr_is_clock(attr) ? attr->sample_period : 0;
}

int join_events_find(struct join_events *events, const struct catalog *catalog,
		     const struct span_options *options, struct error *err)
{
	bool has_tracepoints = false;

	vec_for_each(entry, &catalog->events) {
		const struct event *event = *entry;

		if (event->kind == EVENT_SAMPLED && !events->sampled) {
			events->sampled = event;
			events->sample_gap_ns = sample_gap(&event->attr);
		}
		has_tracepoints |= event->kind == EVENT_TRACEPOINT;
		if (event->kind == EVENT_SWITCH_OUT)
			events->switch_out = event;
	}
	if (options->during && find_spans(events, catalog, options->event, err))
		return -1;
	if (options->off_cpu && !events->switch_out) {
		fail(err, "the recording does not tell where threads left their CPUs");
		return error_hint(err, "make it with `record --off-cpu`");
	}
	if (events->sampled || has_tracepoints || options->off_cpu || options->slowest)
		return 0;
	fail(err, "nothing is sampled, so --during has nothing to choose from");
	return error_hint(err, "record with -F 999 -g, or with --off-cpu");
}
