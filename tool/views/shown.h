/* Which records and stacks the options let a view show. */
#pragma once

#include "views/output.h"

/* Whether a side-band record is to be shown. */
bool output_shows_sideband(const struct output *output, const struct moment *moment);

/* Whether there is nothing to show but aggregates. */
bool output_has_only_aggregates(const struct output *output);

static inline bool output_shows_stacks(const struct output *output, const struct event *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) && !output->hides_stacks;
}

/* A sample's call chain, or just its leaf if that is not shown. */
static inline struct stack output_stack(const struct output *output, const struct moment *moment)
{
	if (output_shows_stacks(output, moment->record->event))
		return moment_stack(moment);
	return (struct stack){ moment_leaf(moment), 1 };
}

static inline struct stack output_slice_stack(const struct output *output,
					      const struct state_slice *slice)
{
	return output->hides_stacks ? (struct stack){} : slice->stack;
}
