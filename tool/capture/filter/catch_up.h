/*
 * The exec of a set-uid program takes a thread's own events away. This opens them again, for it and
 * for what it has started meanwhile, and reports the time until then as a loss.
 */
#pragma once

#include "capture/rings/event_set.h"
#include "capture/target/control.h"
#include "timeline/order/order.h"

struct catch_up;

struct catch_up *catch_up_create(struct event_set *set, const struct control *control,
				 struct error *err);

/* The rest take NULL, for a run that has nothing to tell it of such tasks. */

/* Call it whenever per-thread sources have been opened. */
void catch_up_start(struct catch_up *catch_up);

/* It is readable when catch_up_run() has work. */
int catch_up_descriptor(const struct catch_up *catch_up);
void catch_up_run(struct catch_up *catch_up, struct order *order);

/* Adds a loss of unknown size if any task so far has not got its events back. */
void catch_up_report(const struct catch_up *catch_up, u64 time, struct order *order);

void catch_up_finish(struct catch_up *catch_up, u64 time, struct order *order);
void catch_up_free(struct catch_up *catch_up);
