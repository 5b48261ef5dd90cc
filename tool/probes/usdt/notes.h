/* The USDT probes that an ELF file declares in .note.stapsdt. */
#pragma once

#include "base/containers/vec.h"
#include "symbols/elf/file.h"

/* One site of a probe. The strings are valid while the file is open. */
struct usdt_note {
	const char *provider, *name;
	const char *arguments; /* SIZE@OPERAND for each, in the assembler's words */
	u64 address;	       /* as linked */
	u64 offset;	       /* in the file */
	u64 semaphore;	       /* its offset in the file, or 0 */
};

typedef VEC(struct usdt_note) usdt_note_list;

/* Appends those whose code the linker kept, in the order of their offsets. */
void usdt_notes_read(const struct elf_file *file, usdt_note_list *notes);

/* `pattern` is PROVIDER:NAME or NAME. */
bool usdt_note_matches(const struct usdt_note *note, const char *pattern);

/* The kernel raises a semaphore in the first writable mapping of its page: then the wrong one. */
bool usdt_semaphore_is_mapped_twice(const struct elf_file *file, u64 semaphore);
