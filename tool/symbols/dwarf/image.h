/* An ELF file made in memory, for data that libdw will take only from a file. */
#pragma once

#include "base/types.h"

struct image_section {
	const char *name;
	const void *data;
	size_t size;
	u64 address;
};

/* A descriptor of a 64-bit file with those of the sections that are not empty, or -1. */
int elf_image_of_sections(u16 machine, const struct image_section *sections, size_t count);
