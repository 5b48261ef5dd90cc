/*
 * The first stage on the output thread. It unwinds each copy of a stack, and hands the sample on
 * with the result as its call chain. So no later stage, and no recording, sees the stack's bytes.
 */
#pragma once

#include "capture/plan/plan.h"
#include "capture/stacks/copier.h"
#include "records/stream/record.h"
#include "script/aggregates/aggregate.h"

struct unwind_stage;

/*
 * With `advice` NULL, every stack goes on being copied. `counted` is the aggregate of `profile`, or
 * NULL. The stage passes put() and flush() on to `next`, which its owner finishes.
 */
struct unwind_stage *unwind_stage_create(const struct plan *plan, struct btl_copy_advice *advice,
					 const struct script_aggregate *counted,
					 struct record_sink *next);
struct record_sink *unwind_stage_sink(struct unwind_stage *stage);
void unwind_stage_free(struct unwind_stage *stage);
