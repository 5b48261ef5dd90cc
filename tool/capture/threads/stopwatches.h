/* The scripts' stopwatches: they end with their threads, and the rest are unfinished at the end. */
#pragma once

#include "script/script.h"
#include "timeline/order/order.h"

struct stopwatch {
	const struct script *script;
	const struct script_aggregate *aggregate;
	struct bpf_object *ender; /* progs/stopwatch.bpf.c, if its keys can be threads */
	struct bpf_link *links[5];
};

/* All zeroes is an empty one. */
struct stopwatches {
	VEC(struct stopwatch) all;
	int control_map;
	bool are_calls;		/* the run is `latency FUNCTION` */
	const char *two_probes; /* or `latency START..END`, under this name */
	bool doubts_unfinished; /* nothing tells when a thread skips END */
	u64 threshold_ns;	/* of either */
};

/* After the scripts are loaded. stopwatches_close() copes with a failure. */
int stopwatches_open(struct stopwatches *stopwatches, const script_list *scripts,
		     const struct probe_options *options, int control_map, struct error *err);

/* After the tracker, which is detached later: the other order would make the kernel wait. */
int stopwatches_attach(struct stopwatches *stopwatches, struct error *err);

/*
 * Once the scripts have stopped, at `time`: adds a PRIVATE_UNFINISHED for each that still runs. The
 * losses of the whole run, such as spans that had a START and no END, go to `totals`.
 */
int stopwatches_report(const struct stopwatches *stopwatches, const struct catalog *catalog,
		       u64 time, struct order *order, struct order *totals, struct error *err);

/* While the scripts run: only those losses, so far. */
void stopwatches_report_losses(const struct stopwatches *stopwatches, u64 time,
			       struct order *totals);

/* While the scripts run: only adds the records, for those that had started by `time`. */
int stopwatches_list(const struct stopwatches *stopwatches, const struct catalog *catalog, u64 time,
		     struct order *order, struct error *err);

void stopwatches_close(struct stopwatches *stopwatches);
