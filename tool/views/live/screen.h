/* Lays out panels of text so that together they fit a terminal. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/vec.h"

/* Whole lines, which are wrapped as needed. */
struct panel {
	struct out text;
	struct out brief; /* shown in its place if the text does not fit; or empty */
	enum {
		CUT_AND_MARK, /* the end gives way to a line of dots */
		CUT_END,      /* of a ranking, which needs no mark */
		CUT_START,    /* of a log */
	} cut;
};

typedef VEC(struct panel) panel_list;

/* Short panels get all the lines that they need, and the others equal shares of the rest. */
void screen_lay_out(struct out *out, const struct panel *panels, size_t count, u32 height,
		    u32 width);

/* Keeps the last `count` lines. */
void keep_last_lines(struct out *text, size_t count);

/* Frees the panels, and leaves the list empty. */
void panels_free(panel_list *panels);
