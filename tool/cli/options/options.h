/* The options that several commands have, each declared once. */
#pragma once

#include "cli/syntax.h"
#include "views/live/publisher.h"
#include "views/registry.h"

/* All that decides how a stream is shown. */
struct display_options {
	struct view_options view;
	struct timeline_options timeline;
	struct publisher_options listen;
	bool watch;
};

struct capture_options;
struct compile_options;
struct flight_options;
struct output_options;
struct probe_options;
struct script_options;

/* Whom to trace and for how long, and what to sample. */
void declare_capture_options(struct syntax *syntax, struct capture_options *options);

void declare_flight_options(struct syntax *syntax, struct flight_options *options);

/* All the options of a user's script. Those below are parts of it. */
void declare_script_options(struct syntax *syntax, struct script_options *options);
void declare_compile_options(struct syntax *syntax, struct compile_options *options);
void declare_output_options(struct syntax *syntax, struct output_options *options);
void declare_built_in_options(struct syntax *syntax, struct script_options *options);
void declare_probe_options(struct syntax *syntax, struct probe_options *options);
void declare_function_options(struct syntax *syntax, struct probe_options *options);

/* The action of -v. Its target is a struct script_options. */
void make_verbose(void *target);

void declare_span_options(struct syntax *syntax, struct span_options *options);
void declare_latency_span_options(struct syntax *syntax, struct span_options *options);
void declare_view_options(struct syntax *syntax, struct display_options *options);
void declare_watching_options(struct syntax *syntax, struct display_options *options);

/* The filters of `script`, and its -F and -G. */
void declare_replay_options(struct syntax *syntax, struct display_options *options);

/* The parser of --fields. Its target is a struct column_choices. */
int parse_columns(const char *text, void *target, struct error *err);

/* That of --time. Its target is a struct timeline_filter. */
int parse_times(const char *text, void *target, struct error *err);

/* Those of --comms and --symfs. Their targets are a string_list and a string. */
int parse_names(const char *text, void *list, struct error *err);
int parse_symfs(const char *path, void *symfs, struct error *err);
