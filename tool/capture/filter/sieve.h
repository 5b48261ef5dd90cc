/*
 * The kernel can filter only the samples of an event for a whole CPU. Its records about tasks come
 * from everyone, and those of outsiders are dropped here, as they leave the ring.
 */
#pragma once

#include "capture/rings/event_set.h"
#include "kernel/events/perf_event.h"

/* Room for any record that sieve_record() changes. */
union sieved_record {
	struct perf_event_header header;
	u64 words[16];
};

bool sieve_drops_record(const struct event_set *set, const struct perf_event_header *header);

/* The record as an event for the target's own threads would have it, or NULL if it has none. */
const struct perf_event_header *sieve_record(const struct event_set *set,
					     const struct source *source,
					     const struct perf_event_header *header,
					     union sieved_record *spare);

/* A task's last few instructions run after it has given up its id. */
static inline bool sieve_drops_sample(const struct event_set *set, const struct source *source,
				      const struct sample_start *sample)
{
	return unlikely(sample->tid == NO_TASK) && source_is_filtered(set, source);
}
