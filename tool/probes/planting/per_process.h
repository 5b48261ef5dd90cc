/*
 * Where tracefs cannot be written, nothing can be inherited. The follower then attaches links to
 * each process as it appears, and the time until then is a loss.
 */
#pragma once

#include "probes/planting/breakpoint_set.h"
#include "probes/planting/follower.h"

struct per_process;

struct per_process *per_process_create(void);

/* Takes a copy of the set. Sets errno. */
int per_process_add(struct per_process *all, const struct breakpoint_set *set);

/* Plants the breakpoints in the target as it is now, and starts the follower. */
int per_process_start(struct per_process *all, struct follower *follower, struct error *err);

/* The follower must have stopped. */
void per_process_free(struct per_process *all);
