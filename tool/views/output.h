/* What every format is built on: the file that it writes, and the choice of what to show. */
#pragma once

#include "views/names.h"
#include "views/view.h"

/* The first member of each format's own struct. */
struct output {
	struct view view;
	const struct catalog *catalog;
	const struct view_options *options;
	const struct span_options *spans;
	const struct format *format;
	struct out buffer;
	int fd;
	struct write_behind *behind; /* or NULL */
	bool holds_old_contents;
	bool fitted; /* to a terminal's width */
	bool coloured;
	bool hides_stacks;
};

struct format {
	const char *name;
	size_t size;	  /* of its own struct, which starts as zeroes */
	struct view view; /* without flush, make_room and free, which are common */
	bool for_reading; /* by people: it adapts to a terminal */

	/* Both may be NULL. */
	int (*start)(struct output *output, struct error *err);
	void (*release)(struct output *output);
};

extern const struct format text_format, json_format, folded_format, flamegraph_format,
	trace_event_format;

static inline struct output *output_of(struct view *view)
{
	return container_of(view, struct output, view);
}

static inline void output_colour(const struct output *output, struct out *out, const char *colour)
{
	if (output->coloured)
		out_string(out, colour);
}

int output_flush(struct view *view, struct error *err);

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
		return machine_stack(moment->machine, moment->record);
	return (struct stack){ machine_leaf(moment->machine, moment->record), 1 };
}

static inline struct stack output_slice_stack(const struct output *output,
					      const struct state_slice *slice)
{
	return output->hides_stacks ? (struct stack){} : slice->stack;
}
