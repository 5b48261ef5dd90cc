/*
 * Turns a stream into weighted stacks: what the views that add up stacks have in common. It decides
 * what is counted, so that their totals agree.
 */
#pragma once

#include "base/containers/intern.h"
#include "views/aggregates/aggregate.h"
#include "views/output.h"

/* What a level of a stack stands for. The first three are those of enum frame_kind. */
enum level_kind {
	LEVEL_USER = FRAME_USER,
	LEVEL_KERNEL = FRAME_KERNEL,
	LEVEL_BPF = FRAME_BPF,
	LEVEL_TASK,  /* or the event or aggregate, where there are several */
	LEVEL_STATE, /* plus an enum thread_state: the leaf of a slice */
};

enum profile_source {
	SOURCE_UNDECIDED,
	SOURCE_TIME, /* weights are nanoseconds */
	SOURCE_SAMPLES,
	SOURCE_AGGREGATES,
	SOURCE_TRACEPOINTS,
	SOURCE_SCRIPT_EVENTS,
};

/* What one stack stands for: a sample, a slice, or a key of an aggregate. */
struct counted {
	const char *origin; /* the weights of different ones cannot be added */
	const char *comm;   /* not escaped, or NULL */
	u64 weight;
	const struct record *record;
	const struct state_slice *slice;  /* or NULL */
	const struct weighted_stack *key; /* or NULL */
};

struct counter;

/* Each stack is a start(), its frames and notes from the root on, and an end(). */
struct counter_ops {
	void (*start)(struct counter *counter, const struct counted *counted);
	void (*add_frames)(struct counter *counter, struct stack stack, u32 pid);
	void (*add_note)(struct counter *counter, const char *text, enum level_kind kind);
	void (*end)(struct counter *counter, const struct counted *counted);

	/* A new snapshot replaces all the cumulative keys so far. */
	void (*drop_totals)(struct counter *counter);
};

/* The first member of such a view. */
struct counter {
	struct output output;
	const struct counter_ops *ops;
	enum profile_source source;
	struct machine *machine;
	u64 first_time, last_time; /* of what was counted; 0 if nothing was */

	u64 totals_time;
	struct intern left_out; /* the names of aggregates */
	struct out note;
};

static inline struct counter *counter_of(struct view *view)
{
	return container_of(view, struct counter, output.view);
}

/* For COUNTER_VIEW(). */
void counter_sample(struct view *view, const struct moment *moment);
void counter_slice(struct view *view, const struct moment *moment, const struct state_slice *slice);
void counter_aggregate(struct view *view, const struct moment *moment);

#define COUNTER_VIEW(its_finish)                                                                  \
	{                                                                                         \
		.sample = counter_sample, .slice = counter_slice, .aggregate = counter_aggregate, \
		.finish = (its_finish),                                                           \
	}

/* Fails if the stream has nothing to count. */
int counter_start(struct counter *counter, const struct counter_ops *ops, struct error *err);
void counter_release(struct counter *counter);

/* Under --during, the name of the spans that hold all that is counted; else NULL. */
const char *counter_span_name(const struct counter *counter);

/* "Incomplete. Lost ...", for output that is passed on without the run's summary; or nothing. */
void describe_gaps(struct out *out, const struct ledger *ledger);
