/* The source lines of BPF programs, from their line information and BTF, as of the last record. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/vec.h"
#include "records/stream/record.h"
#include "symbols/refcount.h"

struct bpf_line {
	u64 start, end;	  /* of its machine code */
	u64 function;	  /* the address of the function that it is in */
	const char *file; /* as the compiler saw it */
	const char *text; /* the whole line, not escaped; may be empty */
	u32 number;	  /* 0 for code that the compiler ties to no line */
};

/* refcount_get() keeps one, with its strings, after the program is unloaded. */
struct bpf_source {
	struct refcount refs;
	u32 id;
	char name[17];		    /* the kernel keeps 15 characters */
	VEC(struct bpf_line) lines; /* in order of address; a line of source may come many times */
	struct out description;	    /* the body of its PRIVATE_BPF_PROGRAM record */
	u8 tag[8];
	struct kept_btf *btf; /* which holds the lines' strings; NULL if it has none */
};

struct bpf_sources;

struct bpf_sources *bpf_sources_create(void);
void bpf_sources_free(struct bpf_sources *sources);

/*
 * Follows PRIVATE_BPF_BTF, PRIVATE_BPF_PROGRAM, KSYMBOL and BPF_EVENT, and ignores the rest. A
 * program may be described long before its time: it takes its addresses at its load event.
 */
void bpf_sources_apply(struct bpf_sources *sources, const struct record *record);

/* Drops the BTF that no program has used at this call and the last, but for the newest few. */
void bpf_sources_forget_idle(struct bpf_sources *sources);

/*
 * Appends records, at time 0, that bring an empty bpf_sources to this state. Write the programs'
 * KSYMBOL records first, as the kernel does. `event` gives the layout of the trailers.
 */
void bpf_sources_synthesize(const struct bpf_sources *sources, const struct event *event,
			    struct out *records);

/* The line at an address and, unless `source` is NULL, its program. NULL if there is none. */
const struct bpf_line *bpf_sources_find(const struct bpf_sources *sources, u64 address,
					struct bpf_source **source);
