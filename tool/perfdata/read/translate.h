/*
 * Makes a recording of perf's look like one of ours, so that later stages need not tell them apart:
 *  - the BPF programs in its header become PRIVATE_BPF_BTF and PRIVATE_BPF_PROGRAM records;
 *  - LOST, LOST_SAMPLES and THROTTLE are each preceded by a PRIVATE_LOSS;
 *  - a sample that carries counter values becomes one sample for each counter that moved;
 *  - a call chain in two pieces becomes one.
 */
#pragma once

#include "base/containers/intern.h"
#include "perfdata/header/features.h"
#include "perfdata/read/callchains.h"

/* Set `catalog`, and leave the rest zero. */
struct translator {
	const struct catalog *catalog;
	struct wire btfs, programs; /* the header's entries that are still to come */

	struct record original; /* the record that is being translated */
	bool loss_due, original_due;
	const u64 *counter; /* the next of its counter values */
	u64 counters_left;

	struct callchains chains;
	struct intern last_values; /* by counter id, and by thread if the counter is inherited */
	struct out private_record;
};

static inline bool has_counters(const struct record *sample)
{
	return sample->read_values && sample->event->attr.read_format & PERF_FORMAT_ID;
}

/* Most records need no translation. */
static inline bool needs_translation(const struct record *record)
{
	const u32 type = record->header->type;

	if (likely(type == PERF_RECORD_SAMPLE))
		return has_counters(record) || chain_is_deferred(record) ||
		       chain_is_in_branches(record);
	return type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES ||
	       type == PERF_RECORD_THROTTLE || type == RECORD_CALLCHAIN_DEFERRED;
}

/* After any of these, call translator_next() until it returns false. */
void translate_header(struct translator *translator, const struct features *features);
void translate_record(struct translator *translator, const struct record *record);
bool translate_end(struct translator *translator); /* false if nothing was held back */

/* The record is valid until the next call. */
bool translator_next(struct translator *translator, struct record *record);

void translator_free(struct translator *translator);
