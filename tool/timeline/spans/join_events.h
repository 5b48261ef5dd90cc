/* The events of a stream that a join works with. */
#pragma once

#include "records/schema/schema.h"
#include "records/stream/catalog.h"
#include "timeline/spans/options.h"

static inline bool event_is_span(const struct event *event)
{
	return event->schema && event->schema->duration_field;
}

struct join_events {
	VEC(const struct event *) spans; /* several scripts may use one name */
	const struct event *sampled;	/* the one whose samples divide the running time, or NULL */
	u64 sample_gap_ns;		/* between its samples, or 0 if that is no fixed time */
	const struct event *switch_out; /* or NULL */
};

/* Fails, with the way out, if the options ask for what the events cannot give. */
int join_events_find(struct join_events *events, const struct catalog *catalog,
		     const struct span_options *options, struct error *err);
