/* What every format is built on: the file that it writes, and the choice of what to show. */
#pragma once

#include "views/view.h"

/* The first member of each format's own struct. */
struct output {
	struct view view;
	const struct catalog *catalog;
	const struct view_options *options;
	const struct format *format;
	struct out buffer;
	int fd;
	bool holds_old_contents;
	bool fitted; /* to a terminal's width */
	bool coloured;
};

struct format {
	const char *name;
	size_t size;	  /* of its own struct, which starts as zeroes */
	struct view view; /* without flush and free, which are common */
	bool for_reading; /* by people: it adapts to a terminal */

	/* Both may be NULL. */
	int (*start)(struct output *output, struct error *err);
	void (*release)(struct output *output);
};

extern const struct format text_format, json_format;

static inline struct output *output_of(struct view *view)
{
	return container_of(view, struct output, view);
}

int output_flush(struct view *view, struct error *err);

/* Whether a side-band record is to be shown. */
bool output_shows_sideband(const struct output *output, const struct moment *moment);

/* Whether there is nothing to show but aggregates. */
bool output_has_only_aggregates(const struct output *output);

static inline bool output_shows_stacks(const struct output *output, const struct event *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) &&
	       !output->options->hide_call_graph;
}

/* A task's name as perf gives it, which is ":TID" if `comm` is NULL. Not escaped. */
#define COMM_SIZE 16
const char *comm_or_tid(const char *comm, u32 tid, char spare[static COMM_SIZE]);
