/* The longest spans, each with where its time went. */
#pragma once

#include "timeline/spans/spans.h"

#define SLOWEST_MAX 10000
#define SLOW_SPAN_STACKS 5

struct slow_stack {
	enum thread_state state;
	u64 ns;		    /* if the report is timed */
	u64 samples;	    /* 0 for a slice */
	struct stack stack; /* of functions: an address is a symbol's start, or 0 */
};

struct slow_span {
	u64 end, duration;
	u32 pid, tid, cpu;	  /* the thread is the span's subject */
	const char *comm;	  /* or NULL */
	struct out text, json;	  /* its fields */
	u64 spent[THREAD_STATES]; /* if the report is timed */
	u64 samples;
	u32 stack_count;
	struct slow_stack stacks[SLOW_SPAN_STACKS]; /* the heaviest first */

	/* If it still ran at `end`, when the run ended. It then has no fields. */
	bool unfinished;
	const char *stopwatch;	/* a script's; NULL for a call of `latency` */
	struct slow_stack last; /* its state and stack at that time */
};

/* Set the first three; the rest starts as zeroes. */
struct slowest {
	const char *event;
	u32 wanted;
	bool timed; /* context switches were traced */

	u64 seen;
	VEC(struct slow_span *) spans; /* the longest first */
	struct intern names, stacks;
	struct out key;
};

/* Whether a span of this length would be listed, as things stand. */
bool slowest_admits(const struct slowest *slowest, u64 duration);

/* Interns a state and a stack, by function, as a key for slowest_tally(). */
const struct interned *slowest_stack(struct slowest *slowest, enum thread_state state,
				     struct stack stack);

/* `amount` counts samples if the stack is running, and nanoseconds if not. */
void slowest_tally(struct span *span, const struct interned *stack, u64 amount);

/* `moment` is of the span's record, and `about` tells its subject and the time spent. */
void slowest_offer(struct slowest *slowest, const struct span *span, const struct moment *moment,
		   const struct slow_span *about);

void slowest_free(struct slowest *slowest);
