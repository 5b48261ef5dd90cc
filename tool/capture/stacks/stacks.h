/*
 * Whole stacks, for -g and `profile`. This chooses who copies the user stack for each source, and
 * how much. intake.h pairs the copies with their samples, and unwinding/ unwinds them.
 */
#pragma once

#include "capture/options.h"
#include "capture/unwinding/stage.h"
#include "script/script.h"

struct stacks {
	const struct capture_options *options;
	const script_list *scripts;
	struct event_set *set;
	struct copier copier;
	struct unwind_stage *stage;
};

/* Once the sampled events are in the set, and before the scripts load. Set the first three. */
int stacks_open(struct stacks *stacks, int control_map, struct error *err);

/* Once the catalog describes the sources, since it must not show how their stacks are taken. */
void stacks_plan(struct stacks *stacks);

/* Returns the sink that the capture is to feed: the unwinding stage, or `next` if it needs none. */
struct record_sink *stacks_start(struct stacks *stacks, const struct plan *plan,
				 struct record_sink *next);

void stacks_close(struct stacks *stacks);
