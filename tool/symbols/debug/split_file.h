/* A .dwo file, with one unit of split DWARF, or a .dwp package of many. All zeroes is closed. */
#pragma once

#include "symbols/debug/sections.h"

struct split_file {
	struct elf_file file;
	section_buffers buffers;
};

/* Takes the file over, reads its sections and closes its descriptor. */
bool split_file_open(struct split_file *split, struct elf_file *file);
void split_file_close(struct split_file *split);

bool split_file_packages(const struct split_file *split, u64 id);

/* A descriptor of a plain .dwo file in memory: a package's unit `id`, or all of a .dwo. Or -1. */
int split_file_unit(const struct split_file *split, u64 id);
