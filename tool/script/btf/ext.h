/* The section .BTF.ext, as in the kernel's Documentation/bpf/btf.rst. It may be damaged. */
#pragma once

#include "base/containers/cursor.h"
#include "symbols/elf/file.h"

/* In the order of its header. */
enum ext_part {
	EXT_FUNCTIONS,
	EXT_LINES,
	EXT_RELOCATIONS,
	EXT_PARTS
};

struct ext_record {
	enum ext_part part;
	u32 section_name; /* an offset in the BTF's strings */
	struct cursor bytes;
};

/* The object's own types, for btf__free(); or NULL. */
struct btf *object_btf_read(const struct elf_file *file);

/* False if the part is damaged, or as soon as `visit` returns false. An absent part is empty. */
bool ext_each_record(const struct elf_file *file, enum ext_part part,
		     bool (*visit)(struct ext_record record, void *context), void *context);
