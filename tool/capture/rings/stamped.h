/* A script's sample that has only its raw data, which starts with a struct btl_stamped. */
#pragma once

#include "capture/rings/event_set.h"
#include "timeline/order/order.h"

struct stamped_sample {
	struct perf_event_header header;
	u32 raw_size;
	u32 tid_and_stamp, pid;
	u64 time;
} __attribute__((packed));

/*
 * NULL for any other sample. Those have an id, whose upper half lies where this has its stamp. Ids
 * count the events opened since boot, and never get as far as the stamp's bits.
 */
static inline const struct source *source_of_stamp(const struct event_set *set,
						   const struct stamped_sample *sample)
{
	if (unlikely(sample->header.size < sizeof(*sample)))
		return NULL;
	return set->sources_by_stamp[sample->tid_and_stamp >> BTL_STAMP_SHIFT];
}

/*
 * A program can be preempted between reading the clock and sending. If later records have been
 * passed on meanwhile, up to `complete`, their time too is one at which the call was under way.
 */
static inline u64 time_of_stamped(const struct stamped_sample *sample, u64 complete)
{
	return MAX(sample->time, complete + 1);
}

static inline u32 tid_of_stamped(const struct stamped_sample *sample)
{
	return sample->tid_and_stamp % (1U << BTL_STAMP_SHIFT);
}

/* A pass over one CPU's ring. */
struct stamped_pass {
	struct ring *ring;
	struct order *order;
	u64 complete;
	u32 cpu;
};

/*
 * Copies the sample that ring_next() has just given, and any after it that are of the same type and
 * thread. Returns the time of the last.
 */
u64 stamped_copy(const struct stamped_pass *pass, const struct source *source,
		 const struct stamped_sample *sample);
