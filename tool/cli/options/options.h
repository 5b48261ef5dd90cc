/* The options that several commands have, each declared once. The comment names its input. */
#pragma once

#include <argp.h>

#include "views/registry.h"

/* All that decides how a stream is shown. */
struct display_options {
	struct view_options view;
	struct timeline_options timeline;
};

extern const struct argp target_argp;	/* struct capture_options: -p, -a, -C, --duration */
extern const struct argp sampling_argp; /* struct capture_options: -e, -F, -c, -g, -m */
extern const struct argp compile_argp;	/* struct compile_options */
extern const struct argp script_argp;	/* struct script_options */
extern const struct argp built_in_argp; /* the same: the part that a built-in script has too */
extern const struct argp probe_argp;	/* struct probe_options */
extern const struct argp function_probe_argp; /* the same: the part that `latency` has too */
extern const struct argp output_argp;	      /* struct output_options */
extern const struct argp display_argp; /* struct display_options: what `run` and `script` share */
extern const struct argp latency_display_argp;		 /* the same, but --during takes no name */
extern const struct argp spans_argp, latency_spans_argp; /* children of those two */
extern const struct argp view_argp;   /* struct display_options: all but the spans */
extern const struct argp replay_argp; /* struct display_options: filters, -F and -G */
