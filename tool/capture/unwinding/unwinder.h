/* Turns a copy of a stack into a call chain, by the mappings that the records so far have given. */
#pragma once

#include "capture/stacks/copy.h"
#include "capture/unwinding/trust.h"
#include "timeline/machine/machine.h"

struct unwinder {
	/* Its own, since the view's may lag behind, and a recording has none. */
	struct machine *machine;
	struct table in_exec; /* processes that may have yet to run their new program */

	/* These count how often code was replaced at its address: by process, and in the kernel. */
	struct table editions;
	u64 kernel_edition;

	struct trust trust;
	struct register_places places; /* in a copy */
	struct step_cache steps;
	struct user_stack stack;
};

/* The kernel's call chain, in its two parts. The first includes its marker. */
struct chain {
	const u64 *kernel, *user;
	u32 kernel_depth, user_depth;
};

static inline struct chain chain_split(const u64 *entries, u32 depth)
{
	u32 at = 0;

	while (at < depth && entries[at] != PERF_CONTEXT_USER)
		at++;
	return (struct chain){ entries, entries + at + 1, at, at < depth ? depth - at - 1 : 0 };
}

/* The most entries that chain_write_user() makes. */
#define USER_ENTRIES_MAX (2 * USER_FRAMES_MAX + 1)

/* With the markers of docs/internals/file-format.md, and no further than `end`. Returns where it
 * stopped. */
u64 *chain_write_user(u64 *to, const u64 *end, const struct user_stack *stack);

struct unwinder *unwinder_create(const struct catalog *catalog, struct btl_copy_advice *advice);
void unwinder_free(struct unwinder *unwinder);

/* Takes every record but samples, in order. */
void unwinder_follow(struct unwinder *unwinder, const struct record *record);

/*
 * Valid until the next call. NULL if the thread has no user stack: it is the kernel's own, or is in
 * exec or exit.
 */
const struct user_stack *unwinder_run(struct unwinder *unwinder, u32 pid, u64 time,
				      const struct chain *chain, const struct stack_copy *copy);

/* Equal for two chains of an address space only if equal addresses in them have equal names. */
u64 unwinder_edition(const struct unwinder *unwinder, u32 pid, const struct chain *chain);
