/* Turns the samples of progs/scheduler.h into the records of records/stream/scheduling.h. */
#pragma once

#include "kernel/events/perf_event.h"
#include "timeline/order/order.h"

/* For the bpf-output event that those programs write to. */
struct perf_event_attr scheduler_attr(void);

void scheduler_take(struct order *order, const struct sample_start *sample);
