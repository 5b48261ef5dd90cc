/* dwz moves what files have in common, names included, into a supplement. */
#pragma once

#include "symbols/elf/locate.h"

/* The path in the file's .gnu_debugaltlink, or in DWARF 5's .debug_sup. NULL if it needs none. */
const char *supplement_path(const struct elf_file *file);

/* `file` must still have its descriptor: the path may be relative to it. */
bool supplement_open(const struct debug_owner *owner, const struct elf_file *file,
		     struct elf_file *supplement);
