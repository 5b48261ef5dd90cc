/* What the commands share: their entry points, and the way they report. */
#pragma once

#include "base/error.h"

#define PROGRAM_NAME "bpftrace-lite"
#define EXIT_USAGE 2

/* Each takes its own name as argv[0], and returns the exit status. */
int command_run(int argc, char **argv);
int command_record(int argc, char **argv);
int command_script(int argc, char **argv);
int command_latency(int argc, char **argv);
int command_profile(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_annotate(int argc, char **argv);
int command_list(int argc, char **argv);
int command_build(int argc, char **argv);
int command_check(int argc, char **argv);

/* Prints the error, and returns the exit status for it. */
int report_error(struct error *err);

/* Prints lines on standard error, escaped. */
void report_text(const char *text);

/* The same after the tool's name. */
void report_notice(const char *text);

/* Keeps notices back, as while a redrawn screen would wipe them out, and prints those. */
void report_hold_notices(void);
void report_release_notices(void);
