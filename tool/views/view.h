/* The output formats. Each implements struct view of timeline/timeline.h. */
#pragma once

#include "timeline/timeline.h"

struct view_options {
	const char *format; /* NULL for text */
	const char *path;   /* NULL or "-" for standard output */
	u32 top;	    /* the keys shown of each aggregate; 0 for all */
	bool during;	    /* samples are only those inside spans */
	bool off_cpu;	    /* and their weights are times */
};

/* Opens the output. Both arguments must outlive the view. */
struct view *view_create(const struct catalog *catalog, const struct view_options *options,
			 struct error *err);
