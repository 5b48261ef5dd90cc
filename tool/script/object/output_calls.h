/*
 * Reading the constant struct with which each emit(), printf() or bpf_perf_event_output() in a
 * script describes itself: see include/bpftrace-lite/output_call.h.
 */
#pragma once

#include "script/state.h"

struct btf_type;

/* A value in the object's read-only data, with its BTF type. */
struct constant {
	const struct btf *btf;
	u32 type;
	u8 *value; /* NULL for a member that is absent */
	u32 size;
};

/* False if this global does not describe an output call. */
bool output_call_of(const struct script *script, const struct global *global,
		    struct constant *call);

/* Prefixes the error with the file and line of the call, unless an option is to blame. Returns -1.
 */
int output_call_blame(const struct constant *call, struct error *err);

struct constant constant_member(const struct constant *whole, const char *name);

/* These give NULL or 0 if the member is absent or has another type. */
const char *constant_text(const struct constant *whole, const char *name);
u32 constant_number(const struct constant *whole, const char *name);
u32 constant_element_type(const struct constant *whole, const char *name);

/* A type without its typedefs and qualifiers, or NULL. */
const struct btf_type *bare_type(const struct btf *btf, u32 id);
