/* What the command line says about scripts. */
#pragma once

#include "script/compile/compile.h"

struct script_source {
	const char *path;     /* a .c or a .o, "-" or a tool's name; else the name for messages */
	const void *built_in; /* a compiled object in memory, or NULL */
	size_t built_in_size;
	const char *text;	       /* C that the tool has written, or NULL */
	const struct origins *origins; /* or else a one-liner */
};

/* How to attach to a kernel function, if the script leaves that open. */
enum probe_mechanism {
	MECHANISM_ANY,
	MECHANISM_KPROBE,
	MECHANISM_FENTRY,
};

struct probe_options {
	string_list only, skip; /* programs, by name or pattern */
	string_list targets;	/* --attach PROGRAM=TARGET */
	enum probe_mechanism mechanism;
	bool unsafe;		 /* attach even what is known to break its target */
	bool skips_shared_tails; /* the functions that return from code which others call too */
	bool confine_uprobes;	 /* to the target's one process, without its children */
	bool times_calls;	 /* the run is `latency FUNCTION` */
	bool per_function;	 /* and that is a pattern */
	bool joins_calls;	 /* each with the samples and switches of its thread */
	bool shows_stacks;	 /* of events */
	bool times_only;	 /* its programs read no argument, address or stack */
	bool ignores_result;	 /* nor the result */
	const char *two_probes;	 /* the run is `latency START..END`: a short name for that */
	bool sees_abandoning;	 /* a third probe tells when a thread will skip END */
};

struct output_options {
	string_list types;    /* --type MAP=TYPE */
	string_list displays; /* --field-format FIELD=FORMAT */
	string_list spans;    /* --span FIELD */
};

struct result_options {
	string_list printed; /* --print-map NAME */
	string_list linear;  /* --linear-slots NAME[=STEP] */
};

/* An option that names a global, program or map applies to whichever script of the run has it. */
struct script_options {
	struct compile_options compile;
	struct output_options outputs;
	struct probe_options probes;
	struct result_options results;
	string_list settings;  /* --set NAME=VALUE */
	string_list map_sizes; /* --map-size [NAME=]ENTRIES */
	bool whole_stacks;     /* its events may be asked for them */
	bool verbose;
};
