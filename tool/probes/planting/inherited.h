/*
 * Gives each task of the target a perf event of each definition. New tasks inherit them, so the
 * kernel does the following. The follower steps in where that is not enough:
 *
 * - A task is moved into the cgroup, or loses its events by running a set-uid program.
 * - A task leaves the cgroup. An inherited event cannot be closed by itself, so the others get a
 *   new generation of events, and the old one is closed as a whole.
 * - Before Linux 6.12 the scheduler swaps the events of related tasks, and one that exits may take
 *   the other's along. So each task also gets an event of its own, which stops that.
 */
#pragma once

#include "probes/planting/definitions.h"
#include "probes/planting/follower.h"

struct inherited;

struct inherited *inherited_create(const definition_list *definitions, struct follower *follower,
				   u32 janitor, bool threads_only);

/*
 * Plants the breakpoints in the target as it is now, and starts the follower. With `before_exec`
 * the target is a COMMAND, which gets them as it starts.
 */
int inherited_start(struct inherited *inherited, bool before_exec, struct error *err);

/* For the end of the run: it halts the follower. */
size_t inherited_count_processes(struct inherited *inherited);

/* Appends the events to the list. Closing them, in that order, takes the breakpoints out. */
void inherited_free(struct inherited *inherited, u32_list *events);
