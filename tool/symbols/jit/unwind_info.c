#include "symbols/jit/unwind_info.h"

#include <dwarf.h>

#include "base/guard.h"

#ifdef __x86_64__
#define IS_X86 true
#else
#define IS_X86 false
#endif

/* The trampoline is: [endbr64;] sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
#define TRAMPOLINE_SIZE 11
#define ENDBR_SIZE 4

const struct cfi_rule *jit_dumped_rule(struct jit_unwind_info *info,
				       const struct jit_function *function, u64 offset)
{
	/* The function is taken to be at address 0. */
	const struct cfi_section section = {
		.data = function->eh_frame,
		.size = MIN(function->eh_frame_size, CFI_ENTRY_MAX),
		.address = ROUND_UP(function->size, 8),
	};
	struct cfi_entry entry;

	jit_unwind_info_free(info);
	for (u64 at = 0; cfi_next_entry(&section, &at, &entry);)
		if (cfi_entry_covers(&entry, offset))
			return info->last = cfi_rule_make(&entry, offset);
	return NULL;
}

const struct cfi_rule *jit_trampoline_rule(struct jit_unwind_info *info, u64 size, u64 offset)
{
	/* clang-format off */
	const u8 eh_frame[] = {
		/* The CIE: at a function's entry, the return address is on top of the stack. */
		16, 0, 0, 0,  0, 0, 0, 0,  1, 0, 1, 0x78, 16,
		DW_CFA_def_cfa, 7, 8,  DW_CFA_offset + 16, 1,  DW_CFA_nop, DW_CFA_nop,
		/* The FDE: its length, its CIE, and the function's address and size. */
		28, 0, 0, 0,  24, 0, 0, 0,  0, 0, 0, 0, 0, 0, 0, 0,  size, 0, 0, 0, 0, 0, 0, 0,
		DW_CFA_advance_loc + size - 7,  DW_CFA_def_cfa_offset, 16,
		DW_CFA_advance_loc + 6,  DW_CFA_def_cfa_offset, 8,  DW_CFA_nop, DW_CFA_nop,
	};
	/* clang-format on */
	const struct jit_function function = { .size = size,
					       .eh_frame = eh_frame,
					       .eh_frame_size = sizeof(eh_frame) };

	if (!IS_X86 || (size != TRAMPOLINE_SIZE && size != ENDBR_SIZE + TRAMPOLINE_SIZE))
		return NULL;
	return jit_dumped_rule(info, &function, offset);
}

void jit_unwind_info_free(struct jit_unwind_info *info)
{
	free(TAKE(info->last));
}
