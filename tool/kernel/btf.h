/* The kernel's own types. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

struct btf;

/* The running kernel's, read once and kept. */
const struct btf *kernel_btf(struct error *err);

/* Where a member of one of its structs starts, or -1. `path` may be nested: thread.fsbase. */
s64 kernel_member_offset(const char *type_name, const char *path);

/* A copy that the caller owns. `path` is raw BTF or an ELF vmlinux; NULL for the running kernel. */
struct btf *kernel_btf_read(const char *path, struct error *err);

/* libbpf's printer of types as C, set up to append to `out`. NULL on failure. */
struct btf_dump *btf_printer_create(const struct btf *btf, struct out *out);
