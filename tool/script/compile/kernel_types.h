/*
 * Generates a vmlinux.h for one script, with only the types that are reachable from the names it
 * uses: some hundreds out of a hundred thousand. Clang parses those faster than it loads a
 * precompiled header of them all.
 */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"
#include "script/compile/mentions.h"

/* Stands in for vmlinux.h during `clang -E`, before we know which types are needed. */
#define KERNEL_TYPES_GUARD "#pragma once\n#define __VMLINUX_H__\n"

/*
 * `btf_path` is raw BTF or an ELF vmlinux; NULL for the running kernel. Unless `earlier` is NULL,
 * it is some of the mentions, and what was written for those alone is left out.
 */
int kernel_types_write(const char *btf_path, const struct mentions *mentions,
		       const struct mentions *earlier, struct out *header, struct error *err);
