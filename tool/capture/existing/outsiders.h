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

/*
 * Appends the records, if any, that bring the stream up to date with the waker's process. Returns
 * whether the stream then has the mappings of the program that it ran at the wake-up.
 */
bool outsiders_describe(struct outsiders *outsiders, const struct wakeup_body *wakeup, u64 time,
			struct out *records);

/* The id is now that of a new process in the target. */
void outsiders_forget(struct outsiders *outsiders, u32 pid);

/* The stream has voided all mappings. */
void outsiders_start_over(struct outsiders *outsiders);

void outsiders_free(struct outsiders *outsiders);
