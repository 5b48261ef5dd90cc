/* A file's DWARF. All zeroes has none. */
#pragma once

#include <elfutils/libdw.h>

#include "base/containers/table.h"
#include "base/containers/vec.h"
#include "symbols/elf/build_id.h"
#include "symbols/elf/file.h"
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
	Dwarf *dwarf;
	u64 bias; /* from its addresses to those of the binary */
	bool has_units;
	VEC(struct unit_range) units;
	struct table inlined; /* by address */

	/* dwz moves what files have in common, names included, into a supplement. */
	struct debug_info *supplement;
	bool lacks_supplement;
};

/* Takes the file over, reads its debug sections and closes its descriptor. */
void debug_info_open(struct debug_info *info, struct elf_file *file, u64 bias);
/* The same, with the locations of variables. */
void debug_info_open_whole(struct debug_info *info, struct elf_file *file, u64 bias);
void debug_info_close(struct debug_info *info);

/* The path and build id of the supplement that the file needs, or NULL. */
const char *debug_info_supplement_link(const struct debug_info *info, struct build_id *id);
void debug_info_add_supplement(struct debug_info *info, struct elf_file *file);

/* The unit that has the code at an address of the binary, or NULL. */
Dwarf_Die *debug_info_unit(struct debug_info *info, u64 address);

struct source_line debug_info_line(struct debug_info *info, u64 address);

/* NULL if there is no DWARF for it. The names last as long as `info`. */
const struct inlined_calls *debug_info_inlined(struct debug_info *info, u64 address);
