/* The entries of a section, sorted by the address of their code. All zeroes is an empty index. */
#pragma once

#include "base/containers/vec.h"
#include "symbols/cfi/entry.h"

struct cfi_place {
	u64 start;  /* of the code */
	u64 offset; /* of its entry */
};

typedef VEC(struct cfi_place) cfi_index;

/* The address of .eh_frame that an .eh_frame_hdr gives, or 0. */
u64 cfi_header_target(const struct cfi_section *header);

/* From the linker's table in `header`, which may be empty, or else from the entries themselves. */
void cfi_index_make(cfi_index *index, const struct cfi_section *section,
		    const struct cfi_section *header);

bool cfi_index_find(const cfi_index *index, const struct cfi_section *section, u64 address,
		    struct cfi_entry *entry);
