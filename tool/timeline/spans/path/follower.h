/* What the files that read a critical path out of the journals share. */
#pragma once

#include "timeline/spans/state.h"

/* A thread's running time on the path. Each step takes the stack of the thread's next sample. */
struct runner {
	VEC(size_t) unsampled; /* the steps since its last sample */
	const struct interned *last_sample;
};

struct follower {
	struct join *join;
	struct functions *functions; /* has the stacks of the path */
	struct critical_path *path;
	u64 until;	      /* nothing later explains a wait */
	u64 entries_left;     /* at 0 it gives up, and the path is of no use */
	struct table runners; /* by tid */
	struct table retries; /* the latest that were sought, by the address of their subject */
	struct table stacks;  /* of functions, by their number in the journals' dictionary */
};

/* These stacks are of functions. */
const struct interned *follower_stack(struct follower *follower, u32 number);
const struct interned *follower_present_stack(struct follower *follower,
					      const struct subject *subject);

const struct journal_source *follower_source(const struct follower *follower,
					     const struct journal_entry *entry);
struct activity follower_activity(struct follower *follower, const struct journal_entry *entry);

struct runner *follower_runner(struct follower *follower, u32 tid);
void follower_give_stack(struct follower *follower, struct path_step *step,
			 const struct interned *stack);

/* Gives its last sample to the runner's newest or oldest steps, as many as one may stand for. */
void follower_spread_sample(struct follower *follower, struct runner *runner, bool newest);

/* Completes the path, and frees the rest. */
void follower_finish(struct follower *follower);
