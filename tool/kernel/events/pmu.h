/* The PMUs that sysfs describes, their named events and the bits of their terms. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* Its perf_event_attr.type, or -1 if there is no such PMU. */
int pmu_type(const char *pmu);

/*
 * Applies terms such as "event=0x3c,umask=1,period=1000". With a `pmu`, this sets attr->type and
 * also accepts that PMU's format terms and event names. With NULL it accepts only period, freq and
 * config.
 */
int pmu_apply_terms(const char *pmu, const char *terms, struct perf_event_attr *attr,
		    struct error *err);

/* A term's format, such as "config:0-7,32-35", takes the value's bits from the lowest up. */
int pmu_apply_format(char *format, const char *term, u64 value, struct perf_event_attr *attr,
		     struct error *err);

void pmu_each_event(void (*visit)(const char *pmu, const char *event, void *context),
		    void *context);

bool pmu_has_event(const char *pmu, const char *event);

/*
 * A core PMU counts what a CPU executes. A hybrid machine has one for each kind of core, such as
 * cpu_core and cpu_atom, and each lists its own CPUs.
 */
bool pmu_is_core(const char *pmu);

/* True of every CPU if the PMU lists none. */
bool pmu_covers_cpu(const char *pmu, u32 cpu);

/* Calls `visit` for each PMU that lists its CPUs. */
void pmu_each_with_cpus(void (*visit)(const char *pmu, void *context), void *context);
