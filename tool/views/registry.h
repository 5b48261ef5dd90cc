/* The views, by the names that --format takes. */
#pragma once

#include "timeline/timeline.h"
#include "views/options.h"

/* Fails, as wrong usage, unless there is a view of that name. */
int view_check_name(const char *name, struct error *err);

/* Whether its output is one document, which any other text in the same file would break. */
bool view_is_document(const struct view_options *options);

/* The options must name a view that exists. */
const struct view_traits *view_traits(const struct view_options *options);
bool view_shows_source_lines(const struct view_options *options);

/* Opens the output. The first three arguments must outlive the view. */
struct view *view_create(const struct catalog *catalog, const struct view_options *options,
			 const struct span_options *spans, struct error *err);
