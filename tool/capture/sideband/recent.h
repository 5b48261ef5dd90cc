/*
 * The latest records about tasks and mappings from the side-band thread's rings. They stand in for
 * their twins that a full main ring has lost. All zeroes has none.
 */
#pragma once

#include "capture/rings/drain.h"

struct recent_records {
	struct out older, newer;
	u64 older_until, newer_until; /* the latest time in each */
	u64 complete_since;	      /* some from before this are missing */
};

/* Ignores records of other types. */
void recent_add(struct recent_records *recent, const struct perf_event_header *header);

/* Adds the gap's records to `order`, as those of `event`. False, and adds none, if any is missing.
 */
bool recent_fill(const struct recent_records *recent, const struct ring_gap *gap,
		 const struct event *event, struct order *order);

void recent_free(struct recent_records *recent);
