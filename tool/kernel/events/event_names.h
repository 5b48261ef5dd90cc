/* Events by perf's names: cycles:u, L1-dcache-load-misses, r01c2, cpu/event=0x3c/,
 * sched:sched_switch. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* Sets the type, the configuration and what the modifiers ask for. */
int event_name_parse(const char *name, struct perf_event_attr *attr, struct error *err);

/* Calls `visit` for each event but tracepoints that this machine can open. `group` is its sort. */
void event_names_each(void (*visit)(const char *name, const char *group, void *context),
		      void *context);
