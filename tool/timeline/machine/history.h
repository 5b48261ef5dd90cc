/*
 * Past address spaces, saved before a mapping is replaced or a process execs or exits. Stacks that
 * BPF counts in a map reach us long after they were taken, and are resolved against these. An era
 * is one saved address space. All zeroes is a history that keeps nothing.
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

/* `is_final`: the era ends in an exec or exit, so later mappings do not apply to it. */
void history_keep(struct history *history, u32 pid, const struct range_map *ranges, u64 until,
		  bool is_final);

/*
 * The range that held the address at `time` or, if none did, the next to hold it before an exec or
 * exit. `present` is the address space that `pid` has now, or NULL. Time 0 means the latest.
 */
const struct range *history_find(const struct history *history, u32 pid,
				 const struct range_map *present, u64 time, u64 address);

void history_free(struct history *history);
