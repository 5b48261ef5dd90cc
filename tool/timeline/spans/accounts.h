/*
 * Each subject's time and samples: into its totals, its journal and the tallies of its open spans,
 * and out to the join's user. Time never moves from one thread to another.
 */
#pragma once

#include "timeline/spans/state.h"

/*
 * Emits the slice so far. Call before a thread's state or open spans change, so that no slice
 * straddles the edge of a span.
 */
void accounts_settle(struct join *join, struct subject *subject, u64 time);

/* A thread's request changes with it. */
void accounts_change_state(struct join *join, struct subject *subject, enum thread_state state);

/* The thread stops working on its request, if it has one. */
void accounts_part(struct join *join, struct subject *thread);

/* Emits a slice that is in the subject's journal and ends at `until`; 0 if that is not known. */
void accounts_show(struct join *join, struct subject *subject, const struct moment *moment,
		   const struct state_slice *slice, u64 until);

/* Takes a sample in the subject's scope, and gives it a weight if it is the subject's own. */
void accounts_sample(struct join *join, struct subject *subject, struct moment *moment,
		     bool is_own);

/* Weighs the next of `samples` samples, which share the running time not yet shown. */
void accounts_weigh(struct join *join, struct subject *subject, struct moment *moment, u64 samples);

/* When its last span has closed. Keeps the running time that its next sample can stand for. */
void accounts_pause(struct join *join, struct subject *subject);

/* When no more samples of it will come. */
void accounts_close(struct join *join, struct subject *subject);
