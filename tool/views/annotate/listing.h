/* One BPF program's part of an annotation. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/table.h"
#include "symbols/kernel/bpf_sources.h"
#include "views/annotate/asm.h"

struct sampled_program {
	struct refcount refs;
	char *symbol;		   /* of its main function, or NULL */
	struct out details;	   /* a PRIVATE_BPF_PROGRAM body, or empty */
	struct bpf_source *source; /* NULL without line information */
	struct table counts;	   /* of u64, by address */
	u64 samples;
	u32 id;
	bool wanted; /* by the command line */
	bool kept;   /* in the list of those to show */
};

/* The lines, in the order of the source. With a disassembler, each line's instructions too. */
void annotate_listing(struct out *out, const struct sampled_program *program,
		      struct disassembler *disassembler);
