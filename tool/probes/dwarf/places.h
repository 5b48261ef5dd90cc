/* Where DWARF says that a parameter is, as a function or an inlined copy of it begins. */
#pragma once

#include "probes/arguments/location.h"
#include "probes/dwarf/subprograms.h"

struct entry_point {
	u16 machine;
	Dwarf_Die *function; /* NULL in an inlined copy */
	u64 pc;		     /* in the DWARF's own addresses */
};

/*
 * The place of the parameter's bytes from `offset` on, with a size of 8; or LOCATION_UNKNOWN.
 * Sets *piece_size to how many bytes are there, if the parameter is in pieces.
 */
struct location parameter_place(Dwarf_Die *parameter, u32 offset, const struct entry_point *entry,
				u32 *piece_size);

/* Where the arguments on the stack start, as a function is entered. */
struct location stack_arguments(u16 machine, s64 offset);
