/* PRIVATE_AGGREGATE records, for the views. A damaged record gives a notice and no output. */
#pragma once

#include "timeline/view.h"

/*
 * Each appends whole lines, the text after an empty one. `top` limits the keys, and `width` the
 * columns that bars reach; 0 is no limit.
 */
void aggregate_text(struct out *out, const struct catalog *catalog, const struct moment *moment,
		    u32 top, u32 width);
void aggregate_json(struct out *out, const struct catalog *catalog, const struct moment *moment,
		    u32 top);

/* One key of an aggregate that is keyed by stacks. Valid during the call that hands it on. */
struct weighted_stack {
	const char *name;   /* the aggregate's */
	const char *comm;   /* the key's first string, not escaped; or NULL */
	struct stack stack; /* frames that could not be stored are one, named "[lost stack]" */
	u64 weight;	    /* the count; of a sum, the sum */
	bool cumulative;    /* the weight includes that of earlier records */
};

/* Calls `visit` for each key; never, if the keys hold no stack. */
void aggregate_each_stack(const struct catalog *catalog, const struct moment *moment,
			  void (*visit)(const struct weighted_stack *stack, void *context),
			  void *context);
