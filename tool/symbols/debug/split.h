/* Split DWARF, where a binary has only a skeleton of each unit. All zeroes has loaded none. */
#pragma once

#include <elfutils/libdw.h>

#include "base/containers/table.h"
#include "symbols/debug/split_file.h"
#include "symbols/elf/locate.h"

struct split_units {
	struct table by_skeleton;
	bool has_sought_package;
	struct split_file package;
};

/* The name of the unit's .dwo file; NULL if it is no skeleton. */
const char *split_unit_name(Dwarf_Die *unit);

/* The whole unit for a skeleton in `file`, or NULL. It lasts as long as `units`. */
Dwarf_Die *split_unit_of(struct split_units *units, const struct debug_owner *owner,
			 const struct elf_file *file, Dwarf_Die *skeleton);

void split_units_free(struct split_units *units);
