/* The part of the running kernel's symbols that a recording uses, to travel inside it. */
#pragma once

#include "base/out.h"
#include "symbols/range_map.h"

struct kernel_excerpt;

struct kernel_excerpt *kernel_excerpt_create(void);
void kernel_excerpt_free(struct kernel_excerpt *excerpt);

/* Notes that a record holds this address. Cheap for a user address, or one seen before. */
void kernel_excerpt_note(struct kernel_excerpt *excerpt, u64 address);

/*
 * Appends a PRIVATE_KERNEL_SYMBOLS body with the symbols noted since the last call, and returns
 * whether there were any. It must be written before the record that uses them.
 */
bool kernel_excerpt_take(struct kernel_excerpt *excerpt, struct out *body);

/* Adds the symbols of such a body to a map of labels. It trusts nothing. */
void kernel_excerpt_read(const void *body, size_t size, struct range_map *labels);
