/* Events by perf's names, such as cycles:u, r01c2, cpu/event=0x3c/ and sched:sched_switch. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* Sets the type, the configuration and what the modifiers ask for. */
int event_name_parse(const char *name, struct perf_event_attr *attr, struct error *err);

/*
 * On a hybrid machine an event's encoding depends on the kind of core. This changes the parsed
 * `attr` to the encoding for `cpu`, and returns false if that CPU does not have the event.
 */
bool event_adapt_to_cpu(const char *name, u32 cpu, struct perf_event_attr *attr);

/* Visits each event that this machine can open, except tracepoints. `group` is "cache" or so. */
void event_names_each(void (*visit)(const char *name, const char *group, void *context),
		      void *context);
