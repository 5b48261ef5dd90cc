/*
 * What a script sends. Each type of payload has its own row of a perf_event_array, one bpf-output
 * event for each CPU. So a sample's id tells its type, the payload needs no tag, and the kernel
 * counts the losses of each type.
 */
#pragma once

#include "records/schema/schema.h"

struct bpf_map;
struct script;
struct script_host;

struct script_output {
	struct schema *schema; /* outputs may share one; the capture takes it over */
	bool owns_schema;      /* true in one output of those that share it, until it is taken */
	struct bpf_map *map;
	u32 row;	 /* CPU c's event goes at index row * cpu_slots + c */
	u8 padding;	 /* the bytes that the kernel adds to round up each payload of this row */
	bool any_size;	 /* it is one of eight rows, one for each size modulo 8 */
	bool unfiltered; /* the sender does not know of the target: the tool must filter */
};

typedef VEC(struct script_output) output_list;

/* A call that sends, and where in the object it looks for the index at which its row starts. */
struct output_sender {
	void *first;
	u32 row;
};

typedef VEC(struct output_sender) sender_list;

struct output_options {
	string_list types;    /* --type MAP=TYPE */
	string_list displays; /* --field-format FIELD=FORMAT */
	string_list spans;    /* --span FIELD */
};

/* Fills script->outputs from the opened object. A printf that does not fit is refused here. */
int outputs_find(struct script *script, const struct output_options *options, struct error *err);

#define OUTPUT_ANY_SIZE UINT32_MAX

/* Rows are numbered through the whole script, whatever their map. */
u32 outputs_next_row(const struct script *script);

/*
 * Gives rows, from output.row on, to a call that sends `size` bytes of output.schema to output.map;
 * or those of an earlier call that sends the same. Takes the schema over.
 */
void outputs_add(struct script *script, struct script_output output, u32 size, void *first,
		 bool may_share_row);

/* Before loading: sizes the perf_event_arrays, and tells each sender its row. */
int outputs_prepare(struct script *script, const struct script_host *host, struct error *err);

void outputs_free(struct script *script);
