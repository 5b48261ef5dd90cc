/*
 * `profile` counts in the kernel those stacks that frame pointers give whole. The others are
 * unwound and counted here, and each snapshot of the aggregate is rewritten to hold both.
 */
#pragma once

#include "capture/unwinding/trust.h"
#include "records/stream/loss.h"
#include "script/aggregates/aggregate.h"

struct stack_counts;

/* The aggregate is a COUNT() with one stack in its key. */
struct stack_counts *stack_counts_create(const struct script_aggregate *aggregate);
void stack_counts_free(struct stack_counts *counts);

struct counted_sample {
	const void *key; /* with zeroes for its stack */
	u32 pid;
	u64 time;
	u64 edition; /* equal only where equal addresses have equal names */
	const u64 *kernel;
	u32 kernel_depth;
	const struct user_stack *user; /* or NULL */
};

void stack_counts_add(struct stack_counts *counts, const struct counted_sample *sample);

/*
 * Appends the body of the snapshot with the counts since the last one added as further rows. Sets
 * *lost to the samples that found no room.
 */
void stack_counts_merge(struct stack_counts *counts, const struct trust *trust,
			const struct aggregate *snapshot, struct out *body, struct loss *lost);
