/* One aggregate, added up over the intervals of a run, with a bounded number of keys. */
#pragma once

#include "views/prometheus/histogram.h"
#include "views/prometheus/labels.h"

/* The totals of one set of labels. */
struct total {
	u64 updated; /* the end of the last interval that had it */
	u64 count;
	s128 sum, min, max;
	struct histogram histogram;
	VEC(s128) numbers; /* of a plain map's value, as they last stood */
};

struct totals {
	char *name;
	struct aggregate_head head; /* of the latest record */
	const struct base_unit *unit;
	struct key_parts parts;
	bound_list bounds;
	bool has_negatives;

	struct intern labels;	  /* each entry's index is that of its total */
	VEC(struct total) totals; /* at most `most_keys`, and the overflow */
	size_t most_keys;

	u64 overflow_keys; /* in the latest interval */
	u64 overflow_updates, retired_keys;
};

/* Takes the aggregate's name and types from its first record, without adding that. */
void totals_init(struct totals *totals, const struct aggregate_rows *rows, u32 max_series);

/* Whether the record is of this aggregate, and not of a namesake in another script. */
bool totals_continue_with(const struct totals *totals, const struct aggregate *aggregate);

/* If the keys are at their bound, those not seen since `idle_since` make room for new ones. */
void totals_add(struct totals *totals, struct aggregate_rows *rows, u64 idle_since);

void totals_free(struct totals *totals);
