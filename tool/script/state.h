/* An opened script, as the parts of this folder fill it in and the layers above read it. */
#pragma once

#include "script/aggregates/aggregate.h"
#include "script/object/globals.h"
#include "script/options.h"

struct btl_control;
struct planting;

/* What the capture provides to its scripts. */
struct script_host {
	int control_map;		   /* struct btl_control, shared by all */
	const struct btl_control *control; /* its value */
	int failures_map;		   /* failed output calls, by errno */
	int scheduler_map;		   /* the outputs of progs/scheduler.h, or -1 */
	const struct bpf_object *copier; /* has the maps of stack_copy.h; NULL to copy no stacks */
	u32 cpu_slots;			 /* the highest possible CPU id, plus one */
	u32_list pids;		   /* the target's processes as the run starts, if it has any */
	bool filters_samplers;	   /* their events fire for every task */
	bool pids_are_command;	   /* the one process has yet to call exec */
	const char *command_path;  /* the file that it will run, or NULL */
	struct planting *planting; /* keeps uprobes in the target; NULL if there is none */
};

/*
 * Each type of payload has its own row of a perf_event_array: one bpf-output event for each CPU.
 * So the kernel counts the losses of each type, and a sample's id or stamp gives its type.
 */
struct script_output {
	struct schema *schema; /* may be shared between outputs */
	bool owns_schema;      /* in one of those outputs, until the catalog takes the schema */
	struct bpf_map *map;
	u32 row;	 /* CPU c's event goes at index row * cpu_slots + c */
	u32 stamp;	 /* which its samples have in place of an id, or 0: see stamp_abi.h */
	u8 padding;	 /* the bytes that the kernel adds to round up each payload of this row */
	bool any_size;	 /* it is one of eight rows, one for each size modulo 8 */
	bool unfiltered; /* the program ignores the target, so the tool must filter its samples */
};

/* An output call's row, and the constant in the object that tells the call where that starts. */
struct output_sender {
	void *first;
	u32 row;
	void *stamp; /* likewise a constant, or NULL if the call has none */
};

/* What --set puts into a map. */
struct map_entry {
	struct bpf_map *map;
	void *key, *value;
	const char *text; /* the value, as it was typed */
};

struct script {
	char *name;		       /* for messages: the path as it was typed */
	const struct origins *origins; /* of a one-liner; else NULL */
	struct out image;	       /* the compiled object */
	struct bpf_object *object;
	global_list globals;
	bool is_built_in;
	bool from_source;	    /* not given as an object */
	bool uses_header;	    /* written with bpftrace-lite.h, rather than plain libbpf */
	bool can_copy_stacks;	    /* it was compiled with stack_copy.h */
	bool relocates_only_header; /* it reads no kernel types but through the header */
	bool calls_dump;
	bool sees_everyone;   /* it opts out of the target filter */
	bool counts_everyone; /* it is plain, and its programs cannot be kept to the target */
	bool lacks_context;   /* it sends by calls that take no ctx */
	VEC(struct script_output) outputs;
	VEC(struct output_sender) senders;
	u32 largest_payload; /* of emit() and printf() */
	u32 largest_slot;    /* of reservations, and of bpf_printk() with strings */
	VEC(struct map_entry) entries;
	VEC(struct script_aggregate) aggregates;
	struct probes *probes;
};

typedef VEC(struct script *) script_list;
