/* The longest spans, each with where its time went. */
#pragma once

#include "timeline/spans/path/path.h"
#include "timeline/spans/spans.h"

#define SLOWEST_MAX 10000
#define SLOW_SPAN_STACKS 5
#define SPANS_SAMPLED 128

struct slow_stack {
	enum thread_state state;
	u64 ns;		    /* if the report is timed */
	u64 samples;	    /* 0 for a slice */
	struct stack stack; /* of functions: an address is a symbol's start, or 0 */
};

struct slow_span {
	u32 owners; /* it may be both listed and in the sample */
	u64 end, duration;
	u32 pid, tid, cpu;	  /* the thread is the span's subject */
	const char *comm;	  /* or NULL */
	struct out text, json;	  /* its fields */
	u64 spent[THREAD_STATES]; /* if the report is timed */
	u64 samples;
	u32 stack_count;
	struct slow_stack stacks[SLOW_SPAN_STACKS]; /* the heaviest first */
	struct critical_path path;		    /* if the report is timed */

	/* If it still ran at `end`, when the run ended. Its only field is then a label. */
	bool unfinished;
	const char *stopwatch;	/* a script's; NULL for a call of `latency` */
	struct slow_stack last; /* its state and stack at that time */
};

/* Set the first four; the rest starts as zeroes. */
struct slowest {
	const char *event;
	u32 wanted;
	bool timed; /* context switches were traced */
	struct functions *functions;

	u64 seen;
	VEC(struct slow_span *) spans; /* the longest first */

	/* A fair sample of all that finished, to compare with: only their durations and paths. */
	VEC(struct slow_span *) sample;
	u64 finished;
	bool has_unsent_spans; /* the sample is drawn from those under a threshold too */
};

/* Whether a span of this length would be listed, as things stand. */
bool slowest_admits(const struct slowest *slowest, u64 duration);

/* `stack` is from functions_stack(). `amount` counts samples if it is running, else nanoseconds. */
void slowest_tally(struct span *span, enum thread_state state, const struct interned *stack,
		   u64 amount);

/*
 * `moment` is of the span's record, and `about` tells its subject and the time spent. Both return
 * its entry, whose path is yet to be filled in, or NULL. The sample shares a `listed` one.
 */
struct slow_span *slowest_offer(struct slowest *slowest, const struct span *span,
				const struct moment *moment, const struct slow_span *about);
struct slow_span *slowest_sample(struct slowest *slowest, const struct slow_span *about,
				 struct slow_span *listed);

void slowest_free(struct slowest *slowest);
