/* The scripts' stopwatches: they end with their threads, and the rest are unfinished at the end. */
#pragma once

#include "script/script.h"
#include "timeline/order/order.h"

struct stopwatch {
	const struct script *script;
	const struct script_aggregate *aggregate;
	struct bpf_object *ender; /* progs/stopwatch.bpf.c, if its keys can be threads */
	struct bpf_link *links[3];
};

/* All zeroes is an empty one. */
struct stopwatches {
	VEC(struct stopwatch) all;
	int control_map;
	bool are_calls;	  /* the run is `latency` */
	u64 threshold_ns; /* of that */
};

/* After the scripts are loaded. stopwatches_close() copes with a failure. */
int stopwatches_open(struct stopwatches *stopwatches, const script_list *scripts, bool are_calls,
		     int control_map, struct error *err);

/* Once the scripts have stopped, at `time`: adds a PRIVATE_UNFINISHED for each that still runs. */
int stopwatches_report(const struct stopwatches *stopwatches, const struct catalog *catalog,
		       u64 time, struct order *order, struct error *err);

void stopwatches_close(struct stopwatches *stopwatches);
