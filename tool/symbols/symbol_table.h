/* The symbols of one file or of the kernel, sorted for look-up. All zeroes is an empty table. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/vec.h"

#define SYMBOLS_MAX (16U << 20)

struct symbol {
	u64 start, end;	 /* equal for a symbol without a size, until the table is settled */
	char *demangled; /* once it has been tried */
	u32 name;	 /* in symbol_table.names */
	u32 outer;	 /* once settled, 1 + the index of the symbol around it, or 0 */
	u16 module;	 /* the caller's */
	u8 binding;	 /* STB_LOCAL, STB_GLOBAL or STB_WEAK */
	bool is_plain;	 /* not to be demangled */
};

struct symbol_table {
	VEC(struct symbol) symbols;
	struct out names;

	/*
	 * Once settled: for each bucket of 1 << guide_shift bytes from the first symbol, how many
	 * symbols start before it. This spares a search most of its cache misses.
	 */
	u32_list guide;
	u32 guide_shift;
};

/* Adds names, each ended by a NUL, and returns where the first is. The last gets a NUL anyway. */
u32 symbol_table_add_names(struct symbol_table *table, const char *names, size_t size);
void symbol_table_add(struct symbol_table *table, struct symbol symbol);

/*
 * Makes the table ready for look-up, by perf's rules: a symbol without a size reaches the next one
 * of its module, and one name is chosen for each address. More may be added and settled later.
 */
void symbol_table_settle(struct symbol_table *table);

/* The innermost symbol that holds the address, or NULL. */
struct symbol *symbol_table_find(const struct symbol_table *table, u64 address);

/* The addresses around `address` that also find `symbol`: its own, less those of inner symbols. */
void symbol_table_extent(const struct symbol_table *table, const struct symbol *symbol, u64 address,
			 u64 *start, u64 *end);

/* Valid until names are added. */
const char *symbol_name(const struct symbol_table *table, struct symbol *symbol);

void symbol_table_free(struct symbol_table *table);
