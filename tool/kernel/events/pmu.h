/* The PMUs that sysfs describes, their named events and the bits of their terms. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

bool pmu_exists(const char *pmu);

/*
 * Applies terms such as "event=0x3c,umask=1,period=1000". With a `pmu` they may be its own, or name
 * its events, and attr->type is set; with NULL only those that every event has.
 */
int pmu_apply_terms(const char *pmu, const char *terms, struct perf_event_attr *attr,
		    struct error *err);

void pmu_each_event(void (*visit)(const char *pmu, const char *event, void *context),
		    void *context);
