/*
 * The bound on records that wait for the output thread. Past it the rings are still drained:
 * samples are dropped and counted, while side-band records are kept, so that later names are right.
 */
#pragma once

#include "capture/rings/event_set.h"
#include "timeline/order/order.h"

struct overflow {
	size_t limit; /* in bytes; set this, and the rest starts as zero */
	bool drops_samples;
	bool drops_sideband; /* only once their reserve above the limit is used up too */
	struct table gaps;   /* by source: what was dropped and is not reported yet */
};

/* `ring_size` is that of -m, or 0. */
size_t overflow_limit(const struct event_set *set, u64 ring_size, bool to_terminal);

/* Decides what to drop, given the bytes that wait. Reports the gap when one ends. */
void overflow_update(struct overflow *overflow, size_t waiting, struct order *order);

/* Counts a dropped sample of `source`, or with NULL a side-band record. */
void overflow_count(struct overflow *overflow, const struct source *source,
		    struct record_origin origin);

/* Adds the losses so far, each at the time of its first dropped record. */
void overflow_report(struct overflow *overflow, struct order *order);

void overflow_free(struct overflow *overflow);
