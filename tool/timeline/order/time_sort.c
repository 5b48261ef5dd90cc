/*
 * Each ring's records are in order but for the few that an interrupt overtook, so a merge of the
 * rings' heads would not do. This finds the runs that are in order, and merges neighbours.
 */
#include "timeline/order/time_sort.h"

#include <string.h>

/* Where deal_out() pays: with many rings, which each bring a few records. */
#define MANY_RUNS 32
#define SHORT_RUN 512

/* How many of these sorted items are not after `time`. */
static size_t timed_count_until(const struct timed *items, size_t count, u64 time)
{
	size_t low = 0;

	while (low < count) {
		const size_t middle = low + (count - low) / 2;

		if (items[middle].time <= time)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* Only where the two runs overlap does anything move. */
static void merge(struct time_sorter *sorter, struct timed *first, const struct timed *second,
		  const struct timed *end)
{
	struct timed *to = first + timed_count_until(first, second - first, second->time);
	const size_t count = second - to;
	const struct timed *from, *from_end;

	if (!count)
		return;
	vec_reserve(&sorter->spare, count);
	from = memcpy(sorter->spare.items, to, count * sizeof(*to));
	from_end = from + count;
	/* Without a branch: which ring comes next cannot be predicted. */
	while (from < from_end && second < end) {
		const size_t overtakes = second->time < from->time;
		const struct timed *const fronts[] = { from, second };

		*to++ = *fronts[overtakes];
		second += overtakes;
		from += 1 - overtakes;
	}
	memcpy(to, from, (from_end - from) * sizeof(*to));
}

static void merge_neighbours(struct time_sorter *sorter, struct timed *items)
{
	size_t *ends = sorter->run_ends.items;
	const size_t runs = sorter->run_ends.count;
	size_t start = 0;

	for (size_t run = 0; run < runs; run += 2) {
		if (run + 1 < runs)
			merge(sorter, items + start, items + ends[run], items + ends[run + 1]);
		start = ends[run / 2] = ends[MIN(run + 1, runs - 1)];
	}
	sorter->run_ends.count = (runs + 1) / 2;
}

static void find_runs(struct time_sorter *sorter, const struct timed *items, size_t count)
{
	sorter->run_ends.count = 0;
	for (size_t i = 1; i < count; i++)
		if (unlikely(items[i].time < items[i - 1].time))
			vec_push(&sorter->run_ends, i);
	vec_push(&sorter->run_ends, count);
}

/* A counting sort into slots of equal time, about one for each item. It leaves little to merge. */
static void deal_out(struct time_sorter *sorter, struct timed *items, size_t count)
{
	u64 earliest = UINT64_MAX, latest = 0;
	u32 shift = 0, *places;

	for (size_t i = 0; i < count; i++) {
		earliest = MIN(earliest, items[i].time);
		latest = MAX(latest, items[i].time);
	}
	while ((latest - earliest) >> shift >= 2 * count)
		shift++;
	vec_reserve(&sorter->places, 2 * count + 1);
	vec_reserve(&sorter->spare, count);
	places = memset(sorter->places.items, 0, (2 * count + 1) * sizeof(*places));
	for (size_t i = 0; i < count; i++)
		places[((items[i].time - earliest) >> shift) + 1]++;
	for (size_t slot = 1; slot <= (latest - earliest) >> shift; slot++)
		places[slot] += places[slot - 1];
	for (size_t i = 0; i < count; i++)
		sorter->spare.items[places[(items[i].time - earliest) >> shift]++] = items[i];
	memcpy(items, sorter->spare.items, count * sizeof(*items));
}

void time_sort(struct time_sorter *sorter, struct timed *items, size_t count)
{
	find_runs(sorter, items, count);
	if (sorter->run_ends.count > MAX(MANY_RUNS, count / SHORT_RUN)) {
		deal_out(sorter, items, count);
		find_runs(sorter, items, count);
	}
	while (sorter->run_ends.count > 1)
		merge_neighbours(sorter, items);
}

void time_sorter_free(struct time_sorter *sorter)
{
	vec_free(&sorter->run_ends);
	vec_free(&sorter->spare);
	vec_free(&sorter->places);
}
