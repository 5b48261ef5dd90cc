/* Statistics, percentiles and histogram buckets, computed from the cells of one key. */
#pragma once

#include "records/values/scalar.h"
#include "records/stream/aggregate.h"

#define NO_UPPER_BOUND ((s128)1 << 100)
#define NO_LOWER_BOUND (-NO_UPPER_BOUND)

struct distribution {
	const struct aggregate_head *head;
	const struct aggregate_cell *cells, *cells_end;
	u64 count;
	s128 min, max, sum;
};

struct bucket {
	s128 min, max; /* inclusive */
	u64 count;
};

struct distribution distribution_of(const struct aggregate *aggregate, u32 row);

/* The value that `per_mille` thousandths do not exceed, within 1.6%. The count must not be 0. */
s128 distribution_percentile(const struct distribution *distribution, u32 per_mille);

/* The histogram's bucket for a value, with a count of 0. */
struct bucket bucket_around(const struct aggregate_head *head, s128 value);

/* Takes the next bucket that is in use from the front of the cells; false if there is none. */
bool distribution_take_bucket(struct distribution *distribution, struct bucket *bucket);

static inline u128 magnitude_of(s128 value)
{
	return value < 0 ? -(u128)value : (u128)value;
}

/* The mean, with up to `places` decimals. The count must not be 0. */
void out_mean(struct out *out, const struct distribution *distribution, u32 places);
