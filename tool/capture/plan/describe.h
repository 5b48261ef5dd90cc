/* Writing a live run's catalog. Nothing else changes it. */
#pragma once

#include "capture/rings/event_set.h"
#include "script/script.h"

/* Adds this machine, takes the scripts' schemas over, and sets the sources' events. */
int describe_run(struct catalog *catalog, struct event_set *set, const script_list *scripts,
		 struct error *err);

/* The event that all side-band records belong to. It comes last. */
const struct event *describe_sideband(struct catalog *catalog, const struct perf_event_attr *attr);
