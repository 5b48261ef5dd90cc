/*
 * Losses that the kernel or a script only counts, and that we must ask for. Most runs ask once, at
 * the end. One whose losses are watched asks in each interval too, and the flight recorder at
 * each checkpoint. They report what is new.
 */
#pragma once

#include "capture/state.h"

struct polled_losses;

struct polled_losses *polled_losses_create(struct capture *capture);
void polled_losses_free(struct polled_losses *losses);

/*
 * Reads those that can be read while tracing goes on, and adds what they have gained to `order`.
 * `checks_calls` is as for probes_report_misses().
 */
void polled_losses_read(struct polled_losses *losses, u64 time, bool checks_calls,
			struct order *order);

/* The same for what the events have missed. Only the main thread may ask for that. */
void polled_losses_read_events(struct polled_losses *losses, u64 time, struct order *order);

/* Moves losses that count from the start of the run to `order`, less what was reported before. */
void polled_losses_settle(struct polled_losses *losses, struct order *totals, struct order *order);
