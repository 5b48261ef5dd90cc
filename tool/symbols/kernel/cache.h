/*
 * The running kernel's symbols, kept for as long as the machine stays up with the same modules.
 * The kernel takes longer to print kallsyms than a replay takes for a hundred thousand stacks.
 * What the kernel generates as it runs, such as BPF programs, may be out of date in here.
 */
#pragma once

#include "base/containers/intern.h"
#include "symbols/symbol_table.h"

struct kernel_symbols {
	struct symbol_table table; /* settled */
	struct intern dsos;	   /* symbol.module is an index in this */
	u64 text, stext, etext;
};

/* Appends a key that identifies this kernel's symbols. False if they are hidden from us. */
bool kernel_cache_key(struct out *key);

/* Leaves the table empty if it finds nothing. */
bool kernel_cache_find(const struct out *key, struct kernel_symbols *symbols);

/* Keeps nothing if `key` is no longer the kernel's. */
void kernel_cache_store(const struct out *key, const struct kernel_symbols *symbols);
