/* The events whose period is a time. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

/* cpu-clock and task-clock count nanoseconds. */
static inline bool perf_attr_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}
