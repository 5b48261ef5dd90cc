#include "views/prometheus/totals.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "views/prometheus/exposition.h"

static const char overflow_label[] = "overflow\0true";

static size_t series_of_a_key(const struct totals *totals)
{
	static const u8 fixed[AGGREGATE_KINDS] = {
		[AGGREGATE_HIST] = 3, [AGGREGATE_LINEAR_HIST] = 3, [AGGREGATE_COUNT] = 1,
		[AGGREGATE_SUM] = 1,  [AGGREGATE_MINIMUM] = 1,	   [AGGREGATE_MAXIMUM] = 1,
		[AGGREGATE_MEAN] = 2, [AGGREGATE_STATS] = 4,
	};

	return MAX(fixed[totals->head.kind] + totals->bounds.count + totals->parts.numbers.count,
		   1);
}

void totals_init(struct totals *totals, const struct aggregate_rows *rows, u32 max_series)
{
	const struct aggregate *aggregate = &rows->aggregate;

	*totals = (struct totals){
		.name = xstrdup(aggregate->name),
		.head = aggregate->head,
		/* A count is of calls, whatever its name ends in. */
		.unit = base_unit_of(aggregate->head.kind == AGGREGATE_COUNT ? "" :
									       aggregate->name),
	};
	key_parts_find(&totals->parts, rows);
	if (aggregate_is_histogram(totals->head.kind))
		histogram_bounds(&totals->bounds, &totals->head, totals->unit);
	totals->most_keys = MAX(max_series / series_of_a_key(totals), 1);
}

bool totals_continue_with(const struct totals *totals, const struct aggregate *aggregate)
{
	const struct aggregate_head *last = &totals->head, *next = &aggregate->head;

	return next->number == last->number && next->end != last->end && next->kind == last->kind &&
	       next->key_size == last->key_size && next->value_size == last->value_size &&
	       next->key_schema == last->key_schema && next->value_schema == last->value_schema &&
	       !strcmp(aggregate->name, totals->name);
}

static void total_free(struct total *total)
{
	histogram_free(&total->histogram);
	vec_free(&total->numbers);
}

/* Returns how many keys were last seen before `time`. */
static size_t drop_keys(struct totals *totals, u64 time)
{
	AUTO(intern_free) struct intern old = totals->labels;

	totals->labels = (struct intern){};
	totals->totals.count = 0;
	vec_for_each(each, &old.entries) {
		struct total *total = &totals->totals.items[(*each)->index];

		if (total->updated < time) {
			total_free(total);
			continue;
		}
		intern_bytes(&totals->labels, (*each)->bytes, (*each)->size);
		totals->totals.items[totals->totals.count++] = *total;
	}
	return old.entries.count - totals->totals.count;
}

static const struct interned *find_overflow(const struct totals *totals)
{
	return intern_find(&totals->labels, overflow_label, sizeof(overflow_label));
}

static bool has_place_for(const struct totals *totals, struct out *labels)
{
	return intern_find(&totals->labels, out_text(labels), labels->size) ||
	       totals->totals.count - !!find_overflow(totals) < totals->most_keys;
}

static void retire_idle_keys(struct totals *totals, u64 idle_since)
{
	const struct interned *overflow = find_overflow(totals);

	if (overflow)
		totals->totals.items[overflow->index].updated = idle_since;
	vec_for_each(total, &totals->totals) {
		if (total->updated < idle_since) {
			totals->retired_keys += drop_keys(totals, idle_since);
			return;
		}
	}
}

static struct total *total_of(struct totals *totals, const void *labels, size_t size)
{
	const u32 index = intern_bytes(&totals->labels, labels, size)->index;

	if (index == totals->totals.count)
		vec_push(&totals->totals, (struct total){});
	return &totals->totals.items[index];
}

static void add_distribution(struct totals *totals, struct total *total,
			     const struct distribution *distribution)
{
	if (aggregate_is_histogram(totals->head.kind))
		histogram_add(&total->histogram, &totals->bounds, totals->unit, distribution);
	total->updated = totals->head.end;
	if (!distribution->count)
		return;
	total->min = total->count ? MIN(total->min, distribution->min) : distribution->min;
	total->max = total->count ? MAX(total->max, distribution->max) : distribution->max;
	total->count += distribution->count;
	total->sum = (s128)((u128)total->sum + (u128)distribution->sum);
	totals->has_negatives |= distribution->cells->negative;
}

/* The rows of one record that have the same labels are added up, and replace earlier records'. */
static void add_numbers(const struct totals *totals, struct total *total, const u8 *value)
{
	if (total->updated != totals->head.end)
		total->numbers.count = 0;
	for (size_t i = 0; i < totals->parts.numbers.count; i++) {
		const struct key_part *number = &totals->parts.numbers.items[i];

		if (i == total->numbers.count)
			vec_push(&total->numbers, 0);
		total->numbers.items[i] =
			(s128)(total->numbers.items[i] +
			       scalar_load_wide(number->field, value + number->offset));
	}
}

static void start_labels(struct out *labels, const struct aggregate_head *head)
{
	labels->size = 0;
	if (head->flags & AGGREGATE_WHOLE_MACHINE)
		out_label(labels, "whole_machine", "true");
}

/* The keys keep their places: else one that overtook another would make the overflow fall. */
static void start_over(struct totals *totals)
{
	vec_for_each(total, &totals->totals) {
		total_free(total);
		*total = (struct total){};
	}
}

/* The rows come largest first, so those are the ones to get the last free places. */
void totals_add(struct totals *totals, struct aggregate_rows *rows, u64 idle_since)
{
	const struct aggregate_head *head = &rows->aggregate.head;
	const bool is_cumulative = head->flags & AGGREGATE_CUMULATIVE;
	AUTO(out_free) struct out labels = {};

	totals->head = *head;
	totals->overflow_keys = 0;
	if (is_cumulative) {
		start_over(totals);
		idle_since = 0;
	}
	/* A rate needs the zero before the first update. */
	if (!totals->parts.labels.count && head->kind != AGGREGATE_MAP) {
		start_labels(&labels, head);
		add_distribution(totals, total_of(totals, out_text(&labels), labels.size),
				 &(struct distribution){});
	}
	vec_for_each(row, &rows->shown) {
		const struct distribution distribution = distribution_of(&rows->aggregate, *row);
		struct total *total;

		start_labels(&labels, head);
		key_parts_put_labels(&labels, &totals->parts, rows, *row);
		if (idle_since && !has_place_for(totals, &labels)) {
			retire_idle_keys(totals, idle_since);
			idle_since = 0;
		}
		if (has_place_for(totals, &labels)) {
			total = total_of(totals, labels.data, labels.size);
		} else {
			total = total_of(totals, overflow_label, sizeof(overflow_label));
			totals->overflow_keys++;
			totals->overflow_updates +=
				head->kind == AGGREGATE_MAP ? 0 : distribution.count;
		}
		add_numbers(totals, total, aggregate_value(&rows->aggregate, *row));
		add_distribution(totals, total, &distribution);
	}
	if (is_cumulative)
		drop_keys(totals, MAX(head->end, 1)); /* start_over() left them at 0 */
}

void totals_free(struct totals *totals)
{
	vec_for_each(total, &totals->totals)
		total_free(total);
	vec_free(&totals->totals);
	vec_free(&totals->bounds);
	intern_free(&totals->labels);
	key_parts_free(&totals->parts);
	free(totals->name);
}
