/*
 * When a thread other than the main one calls exec, the others exit and it takes the main one's id.
 * No record says which thread that was, so this finds the one that is left.
 */
#pragma once

#include "base/containers/table.h"
#include "records/stream/record.h"

struct id_change {
	u64 time;
	u32 former_tid;
};

/* All zeroes is an empty one. */
struct execs {
	struct table living;  /* by tid: the pid */
	struct table changes; /* by pid: the last struct id_change */
};

static inline bool record_is_exec(const struct record *record)
{
	return record->header->type == PERF_RECORD_COMM &&
	       record->header->misc & PERF_RECORD_MISC_COMM_EXEC;
}

/* Takes every side-band record. If a thread has just changed its id, returns the former; else 0. */
u32 execs_apply(struct execs *execs, const struct record *record);

/* The id that the thread now called `tid` had at an earlier time. */
u32 execs_tid_at(const struct execs *execs, u32 tid, u64 time);

void execs_free(struct execs *execs);
