/* A record as a view gets it, with the machine as of its time. */
#pragma once

#include "records/payload.h"
#include "timeline/machine/machine.h"
#include "timeline/wait.h"

struct activity;

struct moment {
	const struct record *record;
	const char *comm;		       /* not escaped, or NULL */
	const struct payload_context *context; /* for printing the record's payload */
	struct machine *machine;

	/*
	 * Changes whenever a task may have been renamed, so that views can cache names. 0: unknown.
	 */
	u32 epoch;

	bool of_script; /* a KSYMBOL of one of the run's own programs */

	/* Under --off-cpu, the running time that a sample stands for; else 0. */
	u64 weight_ns;

	/* Of a sample that is shown after its time, with the names that it had then; else NULL. */
	const struct stack *stack;
};

/* A sample's stack and its leaf, valid for as long as those of timeline/machine/machine.h. */
static inline struct stack moment_stack(const struct moment *moment)
{
	return moment->stack ? *moment->stack : machine_stack(moment->machine, moment->record);
}

static inline const struct frame *moment_leaf(const struct moment *moment)
{
	return moment->stack ? moment->stack->frames :
			       machine_leaf(moment->machine, moment->record);
}

/* An interval of a thread's time that no sample accounts for. It ends at its moment's time. */
struct state_slice {
	enum thread_state state;
	u64 ns;
	struct stack stack; /* where the thread left its CPU, or probably ran; may be empty */
	struct wait_cause cause;

	/* Under --wakers, what the last of a chain of wakers did meanwhile: path/path.h. Or NULL.
	 */
	const struct activity *waker;
};

/* A word for the state of a slice: blocked, waiting, unsampled or unknown. */
static inline const char *thread_state_name(enum thread_state state)
{
	static const char *const names[THREAD_STATES] = { "unsampled", "waiting", "blocked",
							  "unknown" };

	return names[state];
}
