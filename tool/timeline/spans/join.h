/*
 * Joins samples with a script's spans, and accounts for each thread's time. Under --off-cpu, every
 * nanosecond that a thread spends inside a span is shown exactly once: as a sample's weight, or as
 * a slice. The times come from context switches; samples only divide the running time among stacks.
 */
#pragma once

#include "records/stream/private.h"
#include "timeline/spans/join_events.h"
#include "timeline/spans/slowest.h"
#include "timeline/spans/user.h"

/* A context switch, or another change of a thread's state. */
static inline bool record_is_scheduling(const struct record *record)
{
	return record->header->type == PERF_RECORD_SWITCH ||
	       record->header->type == PERF_RECORD_SWITCH_CPU_WIDE ||
	       record->private_kind == PRIVATE_WAKEUP || record->private_kind == PRIVATE_ASLEEP ||
	       record->private_kind == PRIVATE_RUN_DELAY;
}

struct join;

/* Fails if the stream lacks what the options need. All arguments must outlive the join. */
struct join *join_create(const struct catalog *catalog, const struct span_options *options,
			 struct join_user *user, struct error *err);
void join_free(struct join *join);

/* With options->during, records pass a window (timeline/spans/window.h) and this is its preview. */
bool join_preview(struct join *join, const struct record *record, u64 held_since);

/* Takes every record. Returns whether it is to be shown, and may give a sample its weight. */
bool join_take(struct join *join, struct moment *moment);

/* Emits the time that has not been shown yet. */
void join_finish(struct join *join);

/* NULL if no report was asked for. */
const struct slowest *join_slowest(const struct join *join);
