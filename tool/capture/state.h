/* The parts of a capture, shared by the files that set it up, start it and run it. */
#pragma once

#include "capture/filter/catch_up.h"
#include "capture/plan/plan.h"
#include "capture/rings/drain.h"
#include "capture/existing/own_programs.h"
#include "capture/sideband/sideband.h"
#include "capture/threads/listing.h"
#include "capture/threads/stopwatches.h"
#include "capture/stacks/stacks.h"
#include "probes/probes.h"
#include "symbols/kernel/running_kernel.h"

struct capture {
	const struct capture_options *options;
	const script_list *scripts;
	const struct catalog *catalog;
	struct target target;
	struct control control;
	struct script_host host;
	struct own_programs own;
	struct plan plan;
	struct event_set set;
	struct stacks stacks;
	struct sideband *sideband;
	struct snapshots *snapshots;
	struct stopwatches stopwatches;
	struct thread_listing listing; /* from set-up to the start, if sleepers need records */
	struct order *order;
	struct running_kernel *kernel;
	struct drain drain;
	struct catch_up *catch_up;
	int hotplug, statistics;
	bool has_32_bit; /* a process whose system calls the probes miss */
	int command_status;
};
