/* What the cells of one key of an aggregate amount to: statistics, percentiles and buckets. */
#pragma once

#include "records/aggregate.h"

/* Holds any s64 and any u64, and the sum of very many. */
typedef __int128 wide;
typedef unsigned __int128 unsigned_wide;

#define NO_UPPER_BOUND ((wide)1 << 100)
#define NO_LOWER_BOUND (-NO_UPPER_BOUND)

struct distribution {
	const struct aggregate_head *head;
	const struct aggregate_cell *cells, *cells_end;
	u64 count;
	wide min, max, sum;
};

struct bucket {
	wide min, max; /* inclusive */
	u64 count;
};

struct distribution distribution_of(const struct aggregate *aggregate, u32 row);

/* The value that `per_mille` thousandths do not exceed, within 1.6%. The count must not be 0. */
wide distribution_percentile(const struct distribution *distribution, u32 per_mille);

/* The histogram's bucket for a value, with a count of 0. */
struct bucket bucket_around(const struct aggregate_head *head, wide value);

/* Takes the next bucket that is in use from the front of the cells; false if there is none. */
bool distribution_take_bucket(struct distribution *distribution, struct bucket *bucket);

static inline unsigned_wide magnitude_of(wide value)
{
	return value < 0 ? -(unsigned_wide)value : (unsigned_wide)value;
}

void out_wide(struct out *out, wide value);

/* The mean, with up to `places` decimals. The count must not be 0. */
void out_mean(struct out *out, const struct distribution *distribution, u32 places);
