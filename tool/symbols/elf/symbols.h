/* The symbols of an ELF file, at the addresses that it was linked for. */
#pragma once

#include "symbols/elf/file.h"
#include "symbols/symbol_table.h"

/* Adds the file's SHT_SYMTAB or SHT_DYNSYM, moved by `bias`. Returns whether it has one. */
bool elf_add_symbols(struct symbol_table *table, const struct elf_file *file, u32 type, u64 bias);

/* Adds name@plt for each entry of the file's PLTs, once its other symbols are there. */
void elf_add_plt(struct symbol_table *table, const struct elf_file *file);
