/* From the options and the scripts to the events that a run opens, and their catalog. */
#pragma once

#include "capture/plan/needs.h"
#include "capture/rings/event_set.h"

struct plan {
	const struct capture_options *options;
	const script_list *scripts;
	struct catalog *catalog;
	struct event_set *set;

	/* The results. */
	struct needs needs;
	const struct event *sideband; /* the records that we synthesize have its trailer */
};

/* Before the scripts are loaded, so that a wrong name is refused at once. */
int plan_events(struct plan *plan, struct error *err);

/* After they are: their outputs, samplers and counters, and the side-band events.
 * This completes the catalog. */
int plan_scripts(struct plan *plan, struct bpf_map *scheduler, struct error *err);
