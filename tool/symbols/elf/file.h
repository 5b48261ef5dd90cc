/*
 * An ELF file that may be huge, damaged or truncated while we read it. It is never mmapped, and
 * each section's size is checked before it is read.
 */
#pragma once

#include <gelf.h>

#include "base/types.h"

#define ELF_SECTION_MAX (1ULL << 30)

struct elf_file {
	Elf *elf; /* NULL if it is not open */
	int fd;
	GElf_Ehdr header;
};

struct elf_section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name; /* never NULL */
};

/* Takes ownership of `fd`, which may be -1. Accepts only ELF in our own byte order. */
bool elf_file_open(struct elf_file *file, int fd);
void elf_file_close(struct elf_file *file);

/* Reads `image` in place, so it must outlive the file. Not for libdw, which unpacks sections. */
bool elf_image_open(struct elf_file *file, const void *image, size_t size);

/* Closes the descriptor, and keeps what has been read. */
void elf_file_detach(struct elf_file *file);

/* Iterates over the sections. Start with a zeroed `section`. */
bool elf_next_section(const struct elf_file *file, struct elf_section *section);
bool elf_section_at(const struct elf_file *file, size_t index, struct elf_section *section);
bool elf_section_named(const struct elf_file *file, const char *name, struct elf_section *section);
bool elf_section_of_type(const struct elf_file *file, u32 type, struct elf_section *section);

/* NULL for a section that is absent from this file, too large or damaged. */
Elf_Data *elf_section_data(const struct elf_section *section);

/* As the section itself claims; UINT64_MAX if it is damaged. */
u64 elf_unpacked_size(const struct elf_section *section);

/* Whether the debug sections are small enough, once unpacked, for libdw to read. */
bool elf_debug_sections_fit(const struct elf_file *file);

/* A descriptor of a file in memory with these contents, or -1. */
int elf_image_fd(const void *image, size_t size);
