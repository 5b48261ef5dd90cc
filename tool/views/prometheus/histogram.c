#include "views/prometheus/histogram.h"

#include <math.h>

#include "bpftrace-lite/aggregate_abi.h"

/* Our buckets leave out their upper ends, so each bound is 1 less than an edge. */
void histogram_bounds(bound_list *bounds, const struct aggregate_head *head,
		      const struct base_unit *unit)
{
	const bool in_slots = head->flags & AGGREGATE_BUCKETS_ONLY;

	if (head->kind == AGGREGATE_LINEAR_HIST) {
		for (s128 edge = head->low;
		     edge < head->high && bounds->count < BTL_MAX_LINEAR_BUCKETS;
		     edge += head->step)
			vec_push(bounds, edge - 1);
		vec_push(bounds, (s128)head->high - 1);
	} else if (in_slots) {
		for (s128 edge = 2; edge <= (head->high ?: (s128)1 << 63); edge *= 2)
			vec_push(bounds, edge - 1);
	} else {
		for (u32 power = unit->first_power; power <= unit->last_power; power++)
			vec_push(bounds, ((s128)1 << power) - 1);
	}
}

static size_t classic_index(const bound_list *bounds, s128 value)
{
	size_t low = 0, high = bounds->count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (bounds->items[middle] < value)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Cells come in order, so the search goes on from `at`, where the last one went. */
static void add_native(native_list *list, size_t *at, s32 index, u64 count)
{
	*at = MIN(*at, list->count);
	while (*at && list->items[*at - 1].index >= index)
		--*at;
	while (*at < list->count && list->items[*at].index < index)
		++*at;
	if (*at == list->count || list->items[*at].index != index) {
		vec_reserve(list, list->count + 1);
		memmove(list->items + *at + 1, list->items + *at,
			(list->count++ - *at) * sizeof(*list->items));
		list->items[*at] = (struct native_bucket){ .index = index };
	}
	list->items[*at].count += count;
}

/*
 * A cell's values are within 1.6% of their midpoint, which decides its native bucket. So whatever
 * Prometheus makes of that bucket is within 3.8% of each of them.
 */
void histogram_add(struct histogram *histogram, const bound_list *bounds,
		   const struct base_unit *unit, const struct distribution *distribution)
{
	const double scale = (double)power_of_ten(unit->decimals);
	size_t at = 0;

	while (histogram->classic.count <= bounds->count)
		vec_push(&histogram->classic, 0);
	for (const struct aggregate_cell *cell = distribution->cells;
	     cell < distribution->cells_end; cell++) {
		const double middle = ((double)cell->least + (double)cell->most) / 2 / scale;
		const s128 value = cell->negative ? -(s128)cell->least : cell->least;

		histogram->classic.items[classic_index(bounds, value)] += cell->count;
		if (!cell->most)
			histogram->zeroes += cell->count;
		else if (cell->count)
			add_native(cell->negative ? &histogram->negative : &histogram->positive,
				   &at, (s32)ceil(log2(middle) * (1 << NATIVE_SCHEMA)),
				   cell->count);
	}
}

struct histogram histogram_copy(const struct histogram *histogram)
{
	struct histogram copy = { .zeroes = histogram->zeroes };

	vec_for_each(count, &histogram->classic)
		vec_push(&copy.classic, *count);
	vec_for_each(bucket, &histogram->positive)
		vec_push(&copy.positive, *bucket);
	vec_for_each(bucket, &histogram->negative)
		vec_push(&copy.negative, *bucket);
	return copy;
}

void histogram_free(struct histogram *histogram)
{
	vec_free(&histogram->classic);
	vec_free(&histogram->positive);
	vec_free(&histogram->negative);
}
