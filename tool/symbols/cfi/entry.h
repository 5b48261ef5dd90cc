/*
 * The entries of .eh_frame and .debug_frame. Each function has one (an FDE), which refers to one
 * that many have in common (a CIE). Parsing one takes constant time, wherever it is said to be.
 */
#pragma once

#include "base/containers/cursor.h"

/* Finding a rule takes time in proportion to its entry, so larger ones are passed over. */
#define CFI_ENTRY_MAX (256 << 10)

struct cfi_section {
	const u8 *data;
	size_t size;
	u64 address;
	bool is_32_bit;
	bool is_debug_frame;
};

/* An FDE, with what its CIE says. */
struct cfi_entry {
	const struct cfi_section *section;
	u64 offset;	/* in the section */
	u64 start, end; /* of its code */
	struct cursor common_program, own_program;
	u64 code_factor, data_factor; /* of the programs' advances and offsets */
	u64 return_register;
	u8 encoding;	       /* of addresses */
	bool has_augmentation; /* before its program */
	bool is_signal;
	bool has_landing_pads;
};

/* False if no sound FDE starts there. */
bool cfi_entry_at(const struct cfi_section *section, u64 offset, struct cfi_entry *entry);

/* The next sound FDE that covers any code. Start with `*offset` at 0. */
bool cfi_next_entry(const struct cfi_section *section, u64 *offset, struct cfi_entry *entry);

static inline bool cfi_entry_covers(const struct cfi_entry *entry, u64 address)
{
	return address >= entry->start && address < entry->end;
}

/* Reads an address in one of the DW_EH_PE_* encodings, with a cursor that is in the section. */
u64 cfi_read_address(const struct cfi_section *section, struct cursor *cursor, u8 encoding);
