/* What every view is built on: a buffer, and the file or terminal that it is written to. */
#pragma once

#include "timeline/timeline.h"
#include "views/names.h"
#include "views/options.h"

/* The first member of each view's own struct. */
struct output {
	struct view view;
	const struct catalog *catalog;
	const struct view_options *options;
	const struct span_options *spans;
	const struct view_type *type;
	struct out buffer;
	int fd;
	const char *name;	     /* of the file, for messages */
	struct write_behind *behind; /* or NULL */
	u32 buffers_in_a_row;	     /* that have filled since the last flush */
	bool is_behind;		     /* full buffers go to `behind` */
	bool holds_old_contents;
	bool fitted; /* to a terminal's width */
	bool coloured;
	bool hides_stacks;
};

struct view_type {
	const char *name;
	size_t size;		 /* of its own struct, which starts as zeroes */
	struct view view;	 /* without flush, make_room and free, which are common */
	bool adapts_to_terminal; /* with colours and wrapped lines */
	bool is_document;
	bool is_binary;
	struct view_traits traits;

	/* Both may be NULL. */
	int (*start)(struct output *output, struct error *err);
	void (*release)(struct output *output);
};

extern const struct view_type text_view, json_view, folded_view, flamegraph_view, trace_view,
	perfetto_view, pprof_view, prometheus_view;

/* For views/registry.c: makes a view of this type, and opens its file. */
struct view *output_create(const struct view_type *type, const struct catalog *catalog,
			   const struct view_options *options, const struct span_options *spans,
			   struct error *err);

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
