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

/* For a stack that may have been taken at any time. */
#define ANY_TIME UINT64_MAX

struct era {
	struct range_map ranges;
	u64 born;  /* the fork or exec that made the address space; 0 if it was before the stream */
	u64 until; /* unused in the present one */
};

struct history {
	bool enabled;
	struct table by_pid;
	struct table held; /* eras that are not forgotten, by stack_hold_key() */
	u32 *pids;	   /* of each era, in a ring */
	u64 oldest, next;  /* positions in the ring */
	u64 overflowed;	   /* the end of the last era that was forgotten for lack of room */
};

/* Takes a copy of the era's ranges. */
void history_keep(struct history *history, u32 pid, const struct era *era);

/* For when no stack will come that is older than `time`. */
void history_forget_before(struct history *history, u64 time);

/* Until it is released, history_find() has the era of this very pid and time. */
void history_hold(struct history *history, u32 pid, const struct era *present, u64 time);
void history_release(struct history *history, u32 pid, u64 time);

/*
 * The range that held the address at `time`, or NULL if that is not certain. `present` is the
 * address space that `pid` has now, or NULL. Time 0 means the latest, and ANY_TIME finds a range
 * only if no other has ever held the address.
 */
const struct range *history_find(const struct history *history, u32 pid, const struct era *present,
				 u64 time, u64 address);

void history_free(struct history *history);
