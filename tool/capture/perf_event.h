/* Opening perf events, and explaining why not. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* What all events of a run agree on: the clock, and how a record names its event, task and time. */
void perf_attr_for_stream(struct perf_event_attr *attr);

/* The bare system call, close-on-exec. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);

/* Turns the errno of a failed perf_open() into its cause and the way out. Returns -1. */
int perf_open_failed(const struct perf_event_attr *attr, const char *name, struct error *err);
