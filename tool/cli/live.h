/* A live run from start to end, shared by `run`, `record`, `latency` and `profile`. */
#pragma once

#include "capture/capture.h"
#include "capture/flight/options.h"
#include "cli/options/options.h"
#include "perfdata/write/writer.h"

/* The source for a program that EMBED_PROG() has brought in. */
#define BUILT_IN_SCRIPT(command, name)                 \
	((struct script_source){ command, name##_prog, \
				 .built_in_size = EMBEDDED_SIZE(name##_prog) })

struct live_options {
	VEC(struct script_source) sources;
	string_list one_liners; /* -x */
	bool prints_script;
	struct script_options script;
	struct capture_options capture;
	struct display_options display;
	struct writer_options recording; /* made if it has a path */
	struct flight_options flight;
	bool record_only;	 /* there is no view */
	bool scripts_are_silent; /* they declare events, and will send none */
	struct premises premises;
};

/* The scripts, their options and the capture's. */
void declare_live_options(struct syntax *syntax, struct live_options *options);

/* --record and the flight recorder, for a command that also shows its results. */
void declare_record_option(struct syntax *syntax, struct live_options *options);

/* syntax_parse() for a command that has those. `SCRIPT --help` lists the script's options. */
void parse_live_options(struct syntax *syntax, int argc, char **argv, struct live_options *options);

/* Checks --watch, and gives intervals to a run that is shown as it goes. */
int settle_watching(struct live_options *options, struct error *err);

/* Fills in the defaults, and asks the capture for what the flight recorder needs. */
int settle_flight_options(struct live_options *live, struct error *err);

/* Prints its own errors and summary, and returns the exit status. */
int live_run(struct live_options *options);
