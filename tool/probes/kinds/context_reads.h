/* Which bytes of its context a tracepoint program may read, found by data-flow analysis. */
#pragma once

#include <linux/bpf.h>

#include "base/types.h"

#define CONTEXT_SIZE 8192 /* the kernel's PERF_MAX_TRACE_SIZE */

struct context_reads {
	/* Input: where __data_loc and __rel_loc fields start. Their data lies past all fields. */
	bool is_locator[CONTEXT_SIZE];
	/* Output. Where a pointer cannot be followed, every byte counts as read. */
	bool is_read[CONTEXT_SIZE];
};

/* The code must have passed the verifier, and include the functions that it calls. */
void context_reads_find(const struct bpf_insn *code, size_t count, struct context_reads *reads);
