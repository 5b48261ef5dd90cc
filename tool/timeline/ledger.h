/* The totals of a stream: what was delivered, and what was lost and why. */
#pragma once

#include "base/containers/out.h"
#include "base/containers/vec.h"
#include "records/stream/catalog.h"
#include "records/stream/loss.h"
#include "records/stream/private.h"

struct ledger {
	u64 events; /* of scripts, prints included, and of kernel tracepoints */
	u64 samples;
	u64 late;
	u64 unfinished;	       /* calls and stopwatches */
	bool knows_unfinished; /* the stream has the end of its run */
	u64 first_time, last_time;
	struct dump_body dump;	 /* all zeroes, unless the stream is a dump */
	VEC(struct loss) losses; /* one total for each cause, unit, error and subject */
};

void ledger_add(struct ledger *ledger, const struct loss *loss);

/* Counts events or samples as lost that were counted as delivered. */
void ledger_withdraw(struct ledger *ledger, const struct loss *loss);

/* The sum of the known counts in one unit. */
u64 ledger_lost(const struct ledger *ledger, enum loss_unit unit);

/* "12 events of slow_read: the ring was full", not escaped. */
void loss_describe(struct out *out, const struct loss *loss);

/* "10.0s, triggered by slow_call at 81.052113", and what it lacks. Not escaped. */
void dump_describe(struct out *out, const struct dump_body *dump);

/* The closing summary: one line, and one more for each loss. Not escaped. */
void ledger_describe(struct out *out, const struct ledger *ledger);

void ledger_free(struct ledger *ledger);
