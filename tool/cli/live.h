/* A whole live run, as `run`, `record`, `latency` and `profile` all make it. */
#pragma once

#include "capture/capture.h"
#include "cli/options.h"
#include "perfdata/writer.h"

struct live_options {
	VEC(struct script_source) sources;
	struct script_options script;
	struct capture_options capture;
	struct display_options display;
	struct writer_options recording; /* made if it has a path */
	bool record_only;		 /* there is no view */
};

/* Prints its own errors and summary, and returns the exit status. */
int live_run(struct live_options *options);
