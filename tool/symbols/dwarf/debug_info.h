/* A file's DWARF. All zeroes has none. */
#pragma once

#include <elfutils/libdw.h>

#include "base/containers/table.h"
#include "base/containers/vec.h"
#include "symbols/debug/split.h"
#include "symbols/frame.h"

#define INLINED_CALLS_MAX 64

/* The functions that were inlined at an address, the innermost first. */
struct inlined_calls {
	u32 count;
	struct inlined_call {
		char *name;		 /* demangled */
		struct source_line site; /* of the call, in the next function */
	} items[];
};

struct debug_info {
	struct elf_file file;
	section_buffers buffers;
	struct debug_owner owner;
	char *fault; /* why some or all of it cannot be read, until that has been told */
	Dwarf *dwarf;
	u64 bias; /* from its addresses to those of the binary */
	bool has_units;
	VEC(struct unit_range) units;
	struct table inlined; /* by address */

	struct debug_info *supplement;
	bool lacks_supplement;
	struct split_units split;
	bool lacks_split_unit;
};

/* Takes over the file and the owner's path, reads the debug sections and closes the descriptor. */
void debug_info_open(struct debug_info *info, struct elf_file *file, u64 bias,
		     struct debug_owner owner);
/* The same, with the locations of variables. */
void debug_info_open_whole(struct debug_info *info, struct elf_file *file, u64 bias,
			   struct debug_owner owner);
void debug_info_close(struct debug_info *info);

/* Gives a notice if it could not all be read. */
void debug_info_tell_of_fault(struct debug_info *info);

/* The unit that has the code at an address of the binary, or NULL. Never a skeleton. */
Dwarf_Die *debug_info_unit(struct debug_info *info, u64 address);

/* For a unit from dwarf_get_units(): itself or, for a skeleton, its split unit or NULL. */
Dwarf_Die *debug_info_whole_unit(struct debug_info *info, Dwarf_Die *unit);

struct source_line debug_info_line(struct debug_info *info, u64 address);

/* NULL if there is no DWARF for it. The names last as long as `info`. */
const struct inlined_calls *debug_info_inlined(struct debug_info *info, u64 address);
