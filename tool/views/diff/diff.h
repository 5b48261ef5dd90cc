/* Compares two recordings: each is read into a view, and then the two are written side by side. */
#pragma once

#include "views/diff/figures.h"

struct diff_options {
	struct view_options view; /* only its name, path and top */
	struct timeline_options timeline;
	const char *origin; /* the event or aggregate whose stacks are compared, or NULL */
};

struct diff;

/* Opens the output. The options must outlive the diff. */
struct diff *diff_create(const struct diff_options *options, struct error *err);

/* It belongs to the diff. The catalog must last until the view has finished. */
struct view *diff_view(struct diff *diff, enum side side, const char *name,
		       const struct catalog *catalog);

/* When both views have finished. */
int diff_write(struct diff *diff, struct error *err);
void diff_free(struct diff *diff);
