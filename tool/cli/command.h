/* What the commands share: their table entry, option parsing, and the way they report. */
#pragma once

#include <argp.h>

#include "base/error.h"

#define PROGRAM_NAME "bpftrace-lite"
#define EXIT_USAGE 2

/* Each takes its own name as argv[0], and returns the exit status. */
int command_run(int argc, char **argv);
int command_record(int argc, char **argv);
int command_script(int argc, char **argv);
int command_latency(int argc, char **argv);
int command_profile(int argc, char **argv);
int command_annotate(int argc, char **argv);
int command_list(int argc, char **argv);
int command_build(int argc, char **argv);
int command_check(int argc, char **argv);

/* The help's groups, in their order. */
enum option_group {
	GROUP_COMMAND = 1,
	GROUP_TARGET,
	GROUP_RUN,
	GROUP_CAPTURE,
	GROUP_COMPILE,
	GROUP_SCRIPT,
	GROUP_PROBES,
	GROUP_PAYLOADS,
	GROUP_SPANS,
	GROUP_VIEW,
};

/* The first key of an option with no short form. Each argp has its own keys. */
#define LONG_OPTION 0x100

/*
 * Parses the options, or exits: after --help, or with EXIT_USAGE and near matches. What follows
 * "--" goes to *command, NULL if nothing does; a command that takes none passes NULL.
 */
void parse_options(const struct argp *argp, int argc, char **argv, void *input,
		   char *const **command);

/* For a parser: prints the error as that of the option with this key, and exits. */
__attribute__((noreturn)) void reject_option(const struct argp_state *state, int key,
					     struct error *err);

/* Prints the error, and returns the exit status for it. */
int report_error(struct error *err);

/* Prints lines on standard error, escaped. */
void report_text(const char *text);

/* The same after the tool's name. */
void report_notice(const char *text);
