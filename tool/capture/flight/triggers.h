/* Which records are triggers, and when their dump is due. */
#pragma once

#include "capture/flight/options.h"
#include "records/stream/record.h"

/* After a burst of dumps, a storm of triggers gets one dump in each period. */
#define DUMP_GAP_NS NS_PER_SECOND
#define DUMP_BURST 5
#define DUMP_PERIOD_NS (30 * NS_PER_SECOND)

/* The triggers that will share the next dump. */
struct pending {
	u64 count;
	const char *name;	  /* of the first */
	u64 time;		  /* of the first */
	u64 start;		  /* the time that the dump should reach back to */
	const struct event *span; /* the first that is one, or NULL */
	u64 span_count;
	bool has_call;
	bool is_urgent; /* someone has asked for it, so a storm does not hold it up */
};

struct triggers {
	const struct flight_options *options;
	const struct catalog *catalog;
	bool *is_trigger;    /* by event */
	bool has_events;     /* so the end of the run is no trigger */
	bool may_need_spans; /* so a dump may reach back further than keep_ns */
	u64 count;
	struct pending pending;

	/* The earliest start of the spans that ended in this step of time, and in the last. */
	u64 span_step, span_starts[2];

	u64 last_dump;
	u64 paid_until; /* moves on by a period with each dump */
};

/* Fails if a name matches no event. triggers_free() copes with that. */
int triggers_init(struct triggers *triggers, const struct flight_options *options,
		  const struct catalog *catalog, struct error *err);

/* Takes every record. Returns whether the time of the next dump may have changed. */
bool triggers_take(struct triggers *triggers, const struct record *record);

/* The run ends at `time`. */
void triggers_finish(struct triggers *triggers, u64 time);

/* The earliest that the limit on dumps allows the next, and when that is wanted. */
u64 triggers_allowed_at(const struct triggers *triggers);
u64 triggers_due_at(const struct triggers *triggers);

/* The pending ones have got their dump, which ends at `time`. */
void triggers_served(struct triggers *triggers, u64 time);

void triggers_free(struct triggers *triggers);
