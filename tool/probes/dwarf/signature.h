/* A function's parameters and results, in the order of its source. */
#pragma once

#include "probes/dwarf/types.h"

struct parameter {
	Dwarf_Die declared;
	Dwarf_Die concrete; /* in this copy of the function; addr is NULL if it has none */
	const char *name;   /* may be NULL */
	struct shape shape;
	bool is_hidden; /* passed, but not in the source: a VTT, a dictionary of Go */
};

typedef VEC(struct parameter) parameter_list;

enum language {
	LANGUAGE_C,
	LANGUAGE_CXX,
	LANGUAGE_RUST,
	LANGUAGE_GO,
};

struct signature {
	Dwarf_Die function;
	enum language language;
	parameter_list parameters;
	parameter_list results; /* none for void; only Go has several */
	u32 convention;		/* DW_CC_*, or 0 */
	bool is_variadic;
};

/* False if the DWARF has no types for the function, as with assembly and -g1. */
bool signature_read(Dwarf_Die *function, u32 pointer_size, struct signature *signature);
void signature_free(struct signature *signature);

/* As its language declares it. */
void out_parameter(struct out *out, const struct signature *signature, struct parameter *parameter);
