/*
 * The kernel's types, as the vmlinux.h of one script. It defines only what the script can reach by
 * the names that it mentions: some hundreds of types out of a hundred thousand, which clang gets
 * through faster than it loads a precompiled header of them all.
 */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"
#include "script/compile/mentions.h"

/* All that the preprocessor needs to see of vmlinux.h. */
#define KERNEL_TYPES_GUARD "#pragma once\n#define __VMLINUX_H__\n"

/* `btf_path` is raw BTF or an ELF vmlinux; NULL for the running kernel. */
int kernel_types_write(const char *btf_path, const struct mentions *mentions, struct out *header,
		       struct error *err);
