/* An aggregate's numbers as its text has them, for views that lay them out otherwise. */
#pragma once

#include "views/aggregates/distribution.h"
#include "views/aggregates/unit.h"

void out_amount(struct out *out, const struct unit *unit, s128 value);

/* The count must not be 0. */
void out_mean_amount(struct out *out, const struct unit *unit,
		     const struct distribution *distribution);

/* [1ms, 2ms) */
void out_bucket(struct out *out, const struct unit *unit, const struct aggregate_head *head,
		const struct bucket *bucket);
