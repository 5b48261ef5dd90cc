/* The Go runtime's own table of functions, which stripping leaves in place. Go 1.18 and later. */
#pragma once

#include "symbols/elf/file.h"
#include "symbols/symbol_table.h"

struct go_function {
	const char *name; /* valid while the file is open */
	u64 address, size;
	bool is_assembly;
};

typedef VEC(struct go_function) go_function_list;

struct go_range {
	u64 start, end;
};

typedef VEC(struct go_range) go_range_list;

bool elf_is_go(const struct elf_file *file);

/* Appends the functions in the order of their addresses; none if there is no sound table. */
void go_functions_read(const struct elf_file *file, go_function_list *functions);

/* The same, for naming frames. */
void go_add_symbols(struct symbol_table *table, const struct elf_file *file);

/* Appends, in order, the code that runs with the stack pointer as it was at its function's entry.
 */
void go_frameless_read(const struct elf_file *file, go_range_list *frameless);
bool go_ranges_hold(const go_range_list *ranges, u64 address);
