/* Debug sections, made ready for libdw. */
#pragma once

#include "base/containers/cursor.h"
#include "base/containers/out.h"
#include "base/containers/vec.h"
#include "symbols/elf/file.h"

/* Memory that sections point into. Free it after the file is closed. */
typedef VEC(void *) section_buffers;

/*
 * Unpacks the compressed debug sections: libelf knows zstd only in some builds of later releases.
 * Returns what is wrong with the file, or NULL.
 */
const char *debug_sections_unpack(const struct elf_file *file, section_buffers *buffers);
void section_buffers_free(section_buffers *buffers);

/* These take the name that follows ".debug_". The bytes are empty if it is absent. */
bool debug_section_named(const struct elf_file *file, const char *name,
			 struct elf_section *section);
struct cursor debug_section_bytes(const struct elf_file *file, const char *name);

/* Appends the unpacked contents of one section, which cannot be read again. */
int debug_section_copy(const struct elf_file *file, struct elf_section *section, struct out *to);

/* Makes a section's contents these bytes, which must outlive the file. */
void debug_section_replace(struct elf_section *section, struct cursor bytes);

/* Ends each unpacked table of strings with a NUL. libdw 0.188 reads on past one that has none. */
void debug_sections_end_strings(const struct elf_file *file);
