/* A file's DWARF. All zeroes has none. */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"
#include "symbols/elf_file.h"

struct debug_info {
	struct elf_file file;
	Dwarf *dwarf;
	u64 bias; /* from its addresses to those of the binary */
	bool has_units;
	VEC(struct unit_range) units;
};

/* Takes the file over, reads its debug sections and closes its descriptor. */
void debug_info_open(struct debug_info *info, struct elf_file *file, u64 bias);
void debug_info_close(struct debug_info *info);

/* The path of the source file, or NULL. */
const char *debug_info_line(struct debug_info *info, u64 address, u32 *line);
