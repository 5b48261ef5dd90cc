/* The events of -e, -F and -c, and the call stacks of -g, as perf_event_attr. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "capture/options.h"

struct sampled_event {
	char *name;
	struct perf_event_attr attr;
};

typedef VEC(struct sampled_event) sampled_list;

struct rate {
	u64 frequency, period;
};

/*
 * Appends the events of one -e: names with commas between them, and wildcards for tracepoints.
 * NULL means cycles, or cpu-clock without a PMU. The rate applies where a name has none of its own.
 */
int sampling_add(sampled_list *events, const char *names, struct rate rate, struct error *err);
void sampling_free(sampled_list *events);

/* `at_probe`: the stack may be taken at a function's first instruction, before it has a frame. */
void sampling_add_stacks(struct perf_event_attr *attr, const struct capture_options *options,
			 bool at_probe);
