/*
 * Address spaces as they were before they lost something. Stacks that the kernel counts reach us
 * long after they were taken, and need these. All zeroes is a history that keeps nothing.
 */
#pragma once

#include "base/containers/table.h"
#include "symbols/range_map.h"

/* Past this, the oldest is forgotten. A brief process takes two: one before its exec, one after. */
#define ERAS_MAX (1 << 16)

struct history {
	bool enabled;
	struct era *eras; /* a ring */
	u64 count;	  /* of all that were ever kept */
	struct table newest_by_pid;
};

/* `is_final`: an exec or exit ends it, so that later mappings say nothing about its time. */
void history_keep(struct history *history, u32 pid, const struct range_map *ranges, u64 until,
		  bool is_final);

/*
 * The range that held the address at `time`, or else the first to do so later in the same program.
 * `present` is the space that `pid` has now, or NULL. Time 0 is the latest that is known.
 */
const struct range *history_find(const struct history *history, u32 pid,
				 const struct range_map *present, u64 time, u64 address);

void history_free(struct history *history);
