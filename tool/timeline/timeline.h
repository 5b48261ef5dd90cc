/* The last stage: applies each record to the state and the ledger, and shows it to a view. */
#pragma once

#include "records/payload.h"
#include "timeline/ledger.h"
#include "timeline/machine.h"

/* A record as a view gets it, with the machine as of its time. */
struct moment {
	const struct record *record;
	const char *comm;		       /* not escaped, or NULL */
	const struct payload_context *context; /* for printing the record's payload */
	struct machine *machine;

	bool of_script; /* a KSYMBOL of one of the run's own programs */

	/* Under --off-cpu, the time that a sample stands for; else 0. */
	u64 weight_ns;
	enum thread_state {
		THREAD_RUNNING,
		THREAD_WAITING, /* for a CPU */
		THREAD_BLOCKED,
	} state; /* unless running, the sample is the EVENT_SWITCH_OUT where the thread left */
};

/* What a view does with the stream. Any but `flush` and `finish` may be NULL. */
struct view {
	/* A sample of any event: record->event->kind tells which. */
	void (*sample)(struct view *view, const struct moment *moment);

	/* A record of the kernel's, of any other type: COMM, MMAP2, KSYMBOL, LOST and so on. */
	void (*sideband)(struct view *view, const struct moment *moment);

	void (*loss)(struct view *view, const struct moment *moment, const struct loss *loss);

	/* A PRIVATE_AGGREGATE record. */
	void (*aggregate)(struct view *view, const struct moment *moment);

	/* Writes what is buffered. A closed pipe is the error EPIPE. */
	int (*flush)(struct view *view, struct error *err);
	int (*finish)(struct view *view, const struct ledger *ledger, struct error *err);
	void (*free)(struct view *view);

	/* The timeline calls flush() whenever this has grown large. May be NULL. */
	const struct out *buffer;
};

/* Which records reach the view. The state follows them all. */
struct timeline_filter {
	string_list comms;
	u32_list pids, tids, cpus;
	u64 from_time, until_time; /* inclusive; until_time 0 for no end */
};

enum span_scope {
	SCOPE_THREAD,
	SCOPE_CPU,
	SCOPE_ALL,
};

/* The join of samples with a script's spans. */
struct span_options {
	bool during;
	const char *event; /* NULL for the only event that is a span */
	enum span_scope scope;
	u64 window_ns; /* 0 for the default */
	bool off_cpu;
	u32 slowest; /* how many spans to report */
};

struct timeline_options {
	struct span_options spans;
	struct machine_options machine;
	struct timeline_filter filter;
};

struct timeline;

/* All three arguments must outlive the timeline. With no view, it only keeps the ledger. */
struct timeline *timeline_create(const struct catalog *catalog,
				 const struct timeline_options *options, struct view *view);
struct record_sink *timeline_sink(struct timeline *timeline);
const struct ledger *timeline_ledger(const struct timeline *timeline);
void timeline_free(struct timeline *timeline);
