/*
 * A thread's first sample stands for a whole sampling period, though the thread has run for less.
 * On average that surplus equals what threads run after their last sample, or with none at all. So
 * the stacks of first samples tell where that time goes, even for threads briefer than a period.
 */
#pragma once

#include "timeline/spans/threads/kept_stack.h"

#define FIRST_SAMPLES_KEPT 256
#define THREAD_NAME_SIZE 16

struct first_sample {
	char comm[THREAD_NAME_SIZE];
	u64 surplus_ns;
	struct kept_stack stack;
};

/* All zeroes is an empty one. */
struct first_samples {
	struct first_sample items[FIRST_SAMPLES_KEPT]; /* the oldest first */
	u32 count;
};

void first_samples_add(struct first_samples *samples, const char comm[THREAD_NAME_SIZE],
		       struct stack stack, u64 surplus_ns);

/*
 * Takes up to `ns` of the newest surplus of a thread with this name, and returns how much. *stack
 * is that sample's until the next call, or empty if there is none; then all of `ns` is taken.
 */
u64 first_samples_take(struct first_samples *samples, const char comm[THREAD_NAME_SIZE], u64 ns,
		       struct stack *stack);

void first_samples_free(struct first_samples *samples);
