/* PRIVATE_AGGREGATE records, for the views. A damaged record gives a notice and no output. */
#pragma once

#include "records/stream/aggregate.h"
#include "timeline/view.h"
#include "views/options.h"

/*
 * Both append whole lines. The text starts with an empty line. `width` limits the length of a
 * histogram's lines; 0 is no limit.
 */
void aggregate_text(struct out *out, const struct catalog *catalog, const struct moment *moment,
		    const struct view_options *options, u32 width);
void aggregate_json(struct out *out, const struct catalog *catalog, const struct moment *moment,
		    const struct view_options *options);

/* Its `type` in JSON. */
const char *aggregate_type_name(enum aggregate_kind kind);

/* One key of an aggregate that is keyed by stacks. Valid only during the call to `visit`. */
struct weighted_stack {
	const char *name;   /* the aggregate's */
	const char *comm;   /* the key's first string, not escaped; or NULL */
	struct stack stack; /* a part that could not be stored is one frame, "[lost stack]" */
	u64 weight;	    /* the count, or the value of a SUM or a plain map */
	bool cumulative;    /* the weight includes that of earlier records */

	/* Its row, and all that is known of it. */
	const struct aggregate_rows *rows;
	u32 index;
	const struct distribution *distribution;
};

/* Calls `visit` for each key; never, if the keys hold no stack. */
void aggregate_each_stack(const struct catalog *catalog, const struct moment *moment,
			  void (*visit)(const struct weighted_stack *stack, void *context),
			  void *context);
