/*
 * Allocation that exits when memory runs out. That is safe, since the kernel detaches our probes on
 * exit. Check a size read from a file against the file's size before passing it here.
 */
#pragma once

#include "base/types.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xzalloc_sparse(size_t size); /* its pages cost nothing until they are used */
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *data, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t limit);
NEVER_NULL PRINTF_LIKE(1) char *xasprintf(const char *format, ...);

/* From now on malloc keeps at least this much freed memory, which spares page faults. */
void heap_keep(int size);

/* Whether that includes blocks of megabytes. Those that are used only once would leave holes. */
void heap_keep_large_blocks(bool keeps);

/* For memory that is about to be filled: one system call is cheaper than a fault for each page. */
void prefault(void *memory, size_t size);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
