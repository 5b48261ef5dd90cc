/* The part of the running kernel's symbols that a recording uses, to travel inside it. */
#pragma once

#include "base/containers/out.h"
#include "symbols/kernel/running_kernel.h"
#include "symbols/range_map.h"

struct kernel_excerpt;

/*
 * New symbols are appended to `pending`, as the body of a PRIVATE_KERNEL_SYMBOLS record. The caller
 * writes that before the record that uses them, and empties it. Both must outlive the last note.
 */
struct kernel_excerpt *kernel_excerpt_create(struct running_kernel *kernel, struct out *pending);
void kernel_excerpt_free(struct kernel_excerpt *excerpt);

/* Notes that a record holds this address. Cheap for a user address, or one seen before. */
void kernel_excerpt_note(struct kernel_excerpt *excerpt, u64 address);

/* Appends one symbol to the body of such a record. */
void kernel_excerpt_write(struct out *body, u64 start, u64 end, const char *name, const char *dso);

/* Adds the symbols of such a record to a map of labels. It trusts nothing. */
void kernel_excerpt_read(const void *body, size_t size, struct range_map *labels);
