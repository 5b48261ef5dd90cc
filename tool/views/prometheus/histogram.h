/* An aggregate's cells, added up in the buckets of Prometheus's classic and native histograms. */
#pragma once

#include "views/aggregates/distribution.h"
#include "views/prometheus/naming.h"

/* Native bucket i ends at 2^(i/32), so it is 2.2% wide. */
#define NATIVE_SCHEMA 5

/* The inclusive upper bounds of classic buckets, in the aggregate's own unit, without +Inf. */
typedef VEC(s128) bound_list;

struct native_bucket {
	s32 index;
	u64 count;
};

typedef VEC(struct native_bucket) native_list; /* in order of index */

struct histogram {
	VEC(u64) classic; /* not cumulative; one for each bound, and one for the rest */
	native_list positive, negative;
	u64 zeroes;
};

/*
 * They depend on the declaration alone, never on the values: classic buckets can be added up across
 * keys and machines only if all have the same bounds.
 */
void histogram_bounds(bound_list *bounds, const struct aggregate_head *head,
		      const struct base_unit *unit);

void histogram_add(struct histogram *histogram, const bound_list *bounds,
		   const struct base_unit *unit, const struct distribution *distribution);

struct histogram histogram_copy(const struct histogram *histogram);
void histogram_free(struct histogram *histogram);
