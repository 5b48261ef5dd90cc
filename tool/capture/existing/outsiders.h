/*
 * The mappings of processes outside the target that wake one of its threads. No record tells of
 * them, so they are read from /proc, a moment after the wake-up.
 */
#pragma once

#include "capture/existing/existing.h"
#include "records/stream/scheduling.h"

/* Set existing.event and existing.needs; the rest starts as zeroes. */
struct outsiders {
	struct existing existing;
	struct table by_pid;
	size_t count_after_sweep;
	u64 next_read;
};

/* Appends the records, if any, that bring the stream up to date with this task's process. */
void outsiders_describe(struct outsiders *outsiders, const struct named_task *task, u64 time,
			struct out *records);

/* The id is now that of a new process in the target. */
void outsiders_forget(struct outsiders *outsiders, u32 pid);

void outsiders_free(struct outsiders *outsiders);
