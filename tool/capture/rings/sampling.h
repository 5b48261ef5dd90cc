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

/*
 * Where a call stack is taken. At some places the frame pointers miss the innermost callers, so the
 * top of the user stack is copied too. Each value is the number of bytes to copy.
 */
enum stack_origin {
	STACK_ANYWHERE = 0,
	STACK_AT_PROBE = 64,   /* perhaps a function's first instruction, before it has a frame */
	STACK_AT_SWITCH = 256, /* in a libc wrapper, which has no frame; taken even without -g */
};

void sampling_add_stacks(struct perf_event_attr *attr, const struct capture_options *options,
			 enum stack_origin origin);
