/* Turns the samples of progs/scheduler.h into the records of records/stream/scheduling.h. */
#pragma once

#include "capture/stacks/intake.h"

/* Adds the bpf-output events that those programs write to. */
void scheduler_plan(struct event_set *set, struct bpf_map *outputs, bool unwinds);

/* A wake-up with a user stack is followed by the intake's copy of that, as a sample is. */
void scheduler_take(struct order *order, const struct source *source,
		    const struct sample_start *sample, const struct stack_intake *intake);
