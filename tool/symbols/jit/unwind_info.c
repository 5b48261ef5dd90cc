#include "symbols/jit/unwind_info.h"

#include <dwarf.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "symbols/dwarf/image.h"

#define FRAMES_KEPT 4096

#ifdef __x86_64__
#define OUR_MACHINE EM_X86_64
#else
#define OUR_MACHINE EM_AARCH64
#endif

/* The trampoline is: [endbr64;] sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
#define TRAMPOLINE_SIZE 11
#define ENDBR_SIZE 4

static Dwarf_CFI *no_fallback(void *context, u64 *bias)
{
	(void)context;
	*bias = 0;
	return NULL;
}

/* In the file that this makes, the function is at address 0. */
static struct cfi *load(u64 code_size, const u8 *eh_frame, size_t size)
{
	const struct image_section section = { ".eh_frame", eh_frame, size,
					       ROUND_UP(code_size, 8) };
	struct cfi *cfi = NEW(struct cfi);
	struct elf_file file;

	if (elf_file_open(&file, elf_image_of_sections(OUR_MACHINE, &section, 1)))
		cfi_open(cfi, &file);
	return cfi;
}

const struct cfi_rule *jit_dumped_rule(struct jit_unwind_info *info,
				       const struct jit_function *function, u64 offset)
{
	struct out *key = &info->key;
	struct interned *entry;
	struct cfi *cfi;

	if (info->frames.entries.count == FRAMES_KEPT)
		jit_unwind_info_free(info);
	key->size = 0;
	out_object(key, function->size);
	out_bytes(key, function->eh_frame, function->eh_frame_size);
	entry = intern_bytes(&info->frames, key->data, key->size);
	if (!entry->value)
		entry->value = (uintptr_t)load(function->size, function->eh_frame,
					       function->eh_frame_size);
	cfi = (struct cfi *)(uintptr_t)entry->value;
	return cfi->file.elf ? cfi_rule_at(cfi, offset, no_fallback, NULL) : NULL;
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

	if (OUR_MACHINE != EM_X86_64 ||
	    (size != TRAMPOLINE_SIZE && size != ENDBR_SIZE + TRAMPOLINE_SIZE))
		return NULL;
	return jit_dumped_rule(info, &function, offset);
}

void jit_unwind_info_free(struct jit_unwind_info *info)
{
	vec_for_each(entry, &info->frames.entries) {
		AUTO_FREE struct cfi *cfi = (struct cfi *)(uintptr_t)(*entry)->value;

		cfi_close(cfi);
	}
	intern_free(&info->frames);
	out_free(&info->key);
}
