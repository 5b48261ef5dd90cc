/*
 * A script's stacks, moved out of the kernel's table at each snapshot so that it never fills: see
 * include/bpftrace-lite/stack.h. They are kept for as long as the script may still count them.
 */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"
#include "script/state.h"

struct stack_store;

/* After the script is loaded. NULL if it has no such table. */
struct stack_store *stack_store_create(const struct script *script);
void stack_store_free(struct stack_store *store);

/* Moves the stacks out of the kernel, except those of `current_generation`. */
int stack_store_fill(struct stack_store *store, u64 current_generation, struct error *err);

/* A stack's head, followed by its frames; valid until the next call. NULL if it is lost. */
const struct btl_stack_head *stack_store_find(struct stack_store *store, u64 id);

/*
 * Drops the stacks that the script has neither taken of late nor kept in a map of its own. Adds a
 * struct stack_hold to `holds` for each that it has begun or ceased to keep.
 */
void stack_store_prune(struct stack_store *store, u64 now, struct out *holds);

/* When the oldest stack that is still of use was taken, or UINT64_MAX. */
u64 stack_store_oldest(const struct stack_store *store);
