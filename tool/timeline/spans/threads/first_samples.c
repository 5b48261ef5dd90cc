#include "timeline/spans/threads/first_samples.h"

/* It goes just past the end, where its buffers will be used again. */
static void remove_at(struct first_samples *samples, u32 index)
{
	const struct first_sample removed = samples->items[index];

	samples->count--;
	memmove(&samples->items[index], &samples->items[index + 1],
		(samples->count - index) * sizeof(removed));
	samples->items[samples->count] = removed;
}

void first_samples_add(struct first_samples *samples, const char comm[THREAD_NAME_SIZE],
		       struct stack stack, u64 surplus_ns)
{
	struct first_sample *sample;

	if (samples->count == FIRST_SAMPLES_KEPT)
		remove_at(samples, 0);
	sample = &samples->items[samples->count++];
	memcpy(sample->comm, comm, THREAD_NAME_SIZE);
	sample->surplus_ns = surplus_ns;
	kept_stack_set(&sample->stack, stack);
}

u64 first_samples_take(struct first_samples *samples, const char comm[THREAD_NAME_SIZE], u64 ns,
		       struct stack *stack)
{
	*stack = (struct stack){};
	for (u32 i = samples->count; i--;) {
		struct first_sample *sample = &samples->items[i];

		if (strcmp(sample->comm, comm) != 0)
			continue;
		*stack = kept_stack_get(&sample->stack);
		ns = MIN(ns, sample->surplus_ns);
		sample->surplus_ns -= ns;
		if (!sample->surplus_ns)
			remove_at(samples, i);
		break;
	}
	return ns;
}

void first_samples_free(struct first_samples *samples)
{
	for (u32 i = 0; i < FIRST_SAMPLES_KEPT; i++)
		kept_stack_free(&samples->items[i].stack);
}
