/* From the options and the scripts to the events that a run opens, and their catalog. */
#pragma once

#include "capture/rings/event_set.h"
#include "script/script.h"

struct plan {
	const struct capture_options *options;
	const script_list *scripts;
	struct catalog *catalog;
	struct event_set *set;

	/* The results. */
	struct event *sideband; /* lends its trailer to the records that we make */
	bool needs_symbols;
	bool follows_tasks; /* something will show their names */
	bool sees_everyone; /* records may come from tasks outside the target */
	bool sees_programs; /* of other BPF users: the privileges allow events on whole CPUs */
};

/* Before the scripts are loaded, so that a wrong name is refused at once. */
int plan_events(struct plan *plan, struct error *err);

/* After they are: their outputs, samplers and counters, and the side-band events. */
int plan_scripts(struct plan *plan, struct bpf_map *wakeups, struct error *err);
