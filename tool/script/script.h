/*
 * A script on its way into the kernel: opened, loaded, attached, and closed. Each step hands the
 * object to the parts of this folder in turn.
 */
#pragma once

#include "records/schema/schema.h"
#include "script/compile/compile.h"
#include "script/object/outputs.h"
#include "script/aggregates/plain.h"

struct bpf_object;
struct aggregate_maps;

struct script_source {
	const char *path;     /* a .c or a .o, "-" for standard input; or a built-in's name */
	const void *built_in; /* a compiled object in memory, or NULL */
	size_t built_in_size;
};

/* What reaches a kernel function, where a script leaves the choice. */
enum probe_mechanism {
	MECHANISM_ANY,
	MECHANISM_KPROBE,
	MECHANISM_FENTRY,
};

struct probe_options {
	string_list only, skip; /* programs, by name or pattern */
	string_list targets;	/* --attach PROGRAM=TARGET */
	enum probe_mechanism mechanism;
	bool unsafe;	      /* attach even what is known to break its target */
	bool confine_uprobes; /* to the target's one process, without its children */
};

/* An option that names a global, program or map applies to whichever script of the run has it. */
struct script_options {
	struct compile_options compile;
	struct output_options outputs;
	struct probe_options probes;
	struct result_options results;
	string_list settings;  /* --set NAME=VALUE */
	string_list map_sizes; /* --map-size [NAME=]ENTRIES */
	bool verbose;
};

/* What the run offers its scripts. */
struct script_host {
	int control_map;  /* struct btl_control, shared by all */
	int failures_map; /* failed output calls, by errno */
	u32 cpu_slots;	  /* the highest possible CPU id, plus one */
	u32_list pids;	  /* the target's processes as the run starts, if it has any */
	bool has_target;
	bool pids_are_command;	  /* the one process has yet to call exec */
	const char *command_path; /* the file that it will run, or NULL */
};

struct script {
	char *name;	  /* for messages: the path as it was typed */
	struct out image; /* the compiled object */
	struct bpf_object *object;
	bool uses_header;   /* written with bpftrace-lite.h, rather than plain libbpf */
	bool sees_everyone; /* it opts out of the target filter */
	output_list outputs;
	sender_list senders;
	u32 largest_payload; /* of the header's calls */
	struct probes *probes;
	struct aggregate_maps *aggregates;
};

typedef VEC(struct script *) script_list;

/* Compiles and opens each, and applies the options. Needs no privileges. */
int scripts_open(script_list *scripts, const struct script_source *sources, size_t count,
		 const struct script_options *options, struct error *err);

/* Sizes the maps and loads the programs that probes_prepare() chose. A refusal is explained. */
int script_load(struct script *script, const struct script_options *options,
		const struct script_host *host, struct error *err);

/* Frees the scripts. If they have probes, call probes_close() first. */
void scripts_close(script_list *scripts);

/* Loads an object that is no script, such as one of the tool's own. A refusal is explained. */
int object_load(struct bpf_object *object, const char *name, struct error *err);
