/* The kernel's own types. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

struct btf;
struct btf_type;
struct intern;

/* The running kernel's, read once and kept until kernel_btf_forget(). */
const struct btf *kernel_btf(struct error *err);
void kernel_btf_forget(void);

/* excerpt_make() of those, through the cache. `raw` starts empty. Thread-safe. */
bool kernel_btf_excerpt(const struct intern *wanted, struct out *raw);

/* Where a member of one of its structs starts, or -1. `path` may be nested: thread.fsbase. */
s64 kernel_member_offset(const char *type_name, const char *path);

/* The type that one of its typedefs comes down to, or NULL. */
const struct btf_type *kernel_resolve_typedef(const char *name);

/* Whether it has a function of this name that is not inlined everywhere. */
bool kernel_defines_function(const char *name);

/* A copy that the caller owns. `path` is raw BTF or an ELF vmlinux; NULL for the running kernel. */
struct btf *kernel_btf_read(const char *path, struct error *err);

/* libbpf's printer of types as C, set up to append to `out`. NULL on failure. */
struct btf_dump *btf_printer_create(const struct btf *btf, struct out *out);
