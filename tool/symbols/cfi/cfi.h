/*
 * A file's call frame information. Any traced user may have written it, and libdw's reader
 * allocates by the register numbers in it.
 */
#pragma once

#include "base/containers/table.h"
#include "symbols/cfi/index.h"
#include "symbols/cfi/rule.h"
#include "symbols/elf/file.h"

#define CFI_CACHE_MAX (8 << 20)

/* All zeroes has no information. */
struct cfi {
	struct cfi_section section; /* its data is owned */
	cfi_index index;
	struct table rules; /* those found so far, by address */
	size_t rules_size;
};

/* These copy what they need, if the file has it. */
void cfi_read_eh_frame(struct cfi *cfi, const struct elf_file *file);
void cfi_read_debug_frame(struct cfi *cfi, const struct elf_file *file);

void cfi_free(struct cfi *cfi);

/* NULL if there is none. Valid until the next call. */
const struct cfi_rule *cfi_rule_at(struct cfi *cfi, u64 address);
