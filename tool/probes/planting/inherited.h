/*
 * Gives each task of the target a perf event of each definition. New tasks inherit them, so the
 * kernel does the following. The follower steps in where that is not enough:
 *
 * - A task is moved into the cgroup, or loses its events by running a set-uid program.
 * - A task leaves the cgroup. An inherited event cannot be closed by itself, so the others get a
 *   new generation of events, and the old one is closed as a whole.
 * - Before Linux 6.12 the scheduler swaps the events of related tasks, and one that exits may take
 *   the other's along. An event of its own stops that for a task and its children, so each gets
 * one.
 */
#pragma once

#include "probes/planting/definitions.h"
#include "probes/planting/follower.h"

struct inherited;

/* With `before_exec`, the target is a COMMAND that has yet to start. */
struct inherited *inherited_create(const definition_list *definitions, struct follower *follower,
				   bool before_exec);

/* Plants the breakpoints in the target as it is now, and starts the follower. */
int inherited_start(struct inherited *inherited, struct error *err);

/* Takes the breakpoints out. The follower must have stopped. */
void inherited_free(struct inherited *inherited);
