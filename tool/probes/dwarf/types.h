/* Types in DWARF: what a calling convention needs to know of them, and their names. */
#pragma once

#include "base/containers/out.h"
#include "probes/dwarf/subprograms.h"

#define SCALARS_MAX 16

struct scalar_member {
	u32 offset, size;
	bool is_float, is_signed, is_pointer;
};

struct shape {
	u64 size;
	u32 alignment;
	u32 count; /* of the scalars; only the first SCALARS_MAX are kept */
	struct scalar_member scalars[SCALARS_MAX];
	bool is_aggregate;
	bool has_array;	    /* of more than one element */
	bool has_overlaps;  /* as unions and the enums of Rust may */
	bool is_unaligned;  /* packed */
	bool is_nontrivial; /* C++ passes it by its address */
	bool is_incomplete; /* declared only, or beyond us */
};

/* These describe the type of a parameter or a function, where none means void. */
void shape_of(Dwarf_Die *typed, u32 pointer_size, struct shape *shape);
void out_type_of(struct out *out, Dwarf_Die *typed, bool is_c);
