/*
 * What the flight recorder needs from the main thread. At a checkpoint, all that the kernel only
 * counts is read: the aggregates, and the losses that an ordinary run reads at its end.
 */
#pragma once

#include "capture/run/intervals.h"

struct checkpoints;

/* Of a PRIVATE_TRIGGER, which has the time of the first call or signal. */
struct trigger_body {
	u64 count;
	u64 is_signal; /* SIGUSR2; else dump() */
};

/*
 * Of a PRIVATE_CHECKPOINT, which follows the aggregates and losses of its time. If it was asked
 * for, it holds a PRIVATE_UNFINISHED for each stopwatch that was running.
 */
struct checkpoint_body {
	u64 was_asked;
	u64 records[];
};

/* Takes over SIGUSR2. */
void checkpoints_arm(void);

/* Becomes readable when checkpoints_run() has work; -1 unless armed. */
int checkpoints_descriptor(void);

/* Asks for one at `time` or soon after, in place of any earlier request. For any thread. */
void checkpoints_ask(u64 time);

struct checkpoints *checkpoints_create(struct capture *capture, struct intervals *intervals,
				       struct polled_losses *losses);

/* Adds a PRIVATE_TRIGGER for the signals and calls of dump() since the last time. */
void checkpoints_add_triggers(struct checkpoints *checkpoints);

/* Does that too, and starts a checkpoint if one is due. Returns the time of the next. */
u64 checkpoints_run(struct checkpoints *checkpoints, u64 now);

/* Whether a dump may be waiting for the latest records. */
bool checkpoints_are_awaited(const struct checkpoints *checkpoints, u64 now);

/* After intervals_free(). */
void checkpoints_free(struct checkpoints *checkpoints);
