/* The PMU counters that a script reads. Each is a map, which the capture fills with events. */
#pragma once

#include "script/script.h"

struct order;

/* Before loading: sizes the maps, and lists them in script->probes. */
void counters_find(struct script *script, const struct script_host *host);

/* Adds the reads that failed to the stream, as losses. */
void counters_report_failures(const struct script *script, struct order *order, u64 time);
