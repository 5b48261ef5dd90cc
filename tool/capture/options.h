/* What a live run is asked to capture. */
#pragma once

#include "base/containers/vec.h"

enum call_graph {
	CALL_GRAPH_NONE,
	CALL_GRAPH_FP,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_AUTO, /* whole stacks, by whatever means the code allows */
};

struct target_options {
	char *const *command; /* or NULL */
	u32_list pids;
	const char *cgroup;
	bool everything; /* -a */
	bool include_self;
	bool no_inherit; /* leave out the children of COMMAND or of -p */
	u32_list cpus;
};

/* What will be done with the stream. plan/needs.c turns this into the records that it must hold. */
struct reader_wishes {
	bool recording; /* everything, for a later reader */
	bool command_lines, source_lines, bpf_events;
	bool tasks, mappings; /* their records are shown */
	bool inlined_calls;
	bool bare_switches; /* context switches are only printed, and no time is added up */
	bool addresses;	    /* of the scripts' events too */
};

struct capture_options {
	struct target_options target;
	string_list events;
	string_list trigger_tracepoints; /* recorded too, but they replace no default event */
	u64 frequency, period;
	enum call_graph call_graph;
	enum call_graph counted_graph; /* of the stacks that `profile` counts */
	u32 user_stack_size;	       /* for CALL_GRAPH_DWARF; 0 to choose one */
	u64 ring_size;		       /* 0 to choose one */
	u64 duration_ns, interval_ns;
	u64 checkpoint_ns;	/* under the flight recorder: see run/checkpoints.h */
	bool off_cpu;		/* record context switches */
	bool cost;		/* report each program's runs and time */
	bool samplers_only;	/* -e and -F drive the scripts' programs, and no sample is kept */
	bool command_to_stderr; /* its output would corrupt a recording or a picture */
	bool data_to_stdout;	/* the run ends when that pipe is closed */
	bool data_to_terminal;	/* which gets a shorter queue */
	bool is_watched;	/* its results and losses are shown anew at each interval */
	bool scripts_are_built_in; /* so their loading is no news, live or in a replay */
	bool is_unhurried;	   /* nothing waits for its records before the end */
	struct reader_wishes wishes;
};
