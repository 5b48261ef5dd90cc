/* An aggregate as text: a line for each key, and under it a histogram's bars. */
#include "views/aggregates/text.h"

#include "base/text/date.h"
#include "base/text/escape.h"
#include "base/text/units.h"
#include "views/aggregates/aggregate.h"
#include "views/aggregates/rows.h"
#include "views/aggregates/unit.h"

#define BAR_WIDTH 40
#define NARROWEST_BAR 8
#define LABEL_WIDTH 16
#define COUNT_WIDTH 7
#define LONGEST_GAP 12 /* more empty buckets in a row than this are left out */

typedef VEC(struct bucket) bucket_list;

struct printer {
	struct out *out;
	const struct unit *unit;
	const struct aggregate_head *head;
	u32 width;
	bool hides_bars;
	struct out name; /* escaped */

	/* Of the current row. */
	bucket_list buckets;
	struct out labels;
	u32_list label_ends;
};

static void put_integer(struct out *out, s128 value)
{
	if (likely(value == (s64)value))
		out_signed(out, (s64)value);
	else
		out_integer128(out, value, true);
}

static void put_exact(const struct printer *printer, s128 value)
{
	put_integer(printer->out, value);
	if (*printer->unit->symbol)
		out_string(printer->out, printer->unit->symbol);
}

static bool can_scale(const struct unit *unit, s128 value)
{
	return unit->print && magnitude_of(value) <= ((s128)UINT64_MAX + 1) / unit->scale;
}

/* Prints `scaled`, which is in nanoseconds or bytes. */
static void put_scaled(const struct printer *printer, s128 scaled)
{
	if (scaled < 0)
		out_char(printer->out, '-');
	printer->unit->print(printer->out, MIN(magnitude_of(scaled), UINT64_MAX));
}

/* Inlined, so that the length of `before` is known. */
static ALWAYS_INLINE void put_amount(const struct printer *printer, const char *before, s128 value)
{
	out_string(printer->out, before);
	if (can_scale(printer->unit, value))
		put_scaled(printer, value * printer->unit->scale);
	else
		put_exact(printer, value);
}

static void put_mean(const struct printer *printer, const char *before,
		     const struct distribution *distribution)
{
	const s128 count = distribution->count, whole = distribution->sum / count;
	const s128 scale = printer->unit->scale;

	out_string(printer->out, before);
	if (can_scale(printer->unit, whole) && magnitude_of(whole) * scale >= 100) {
		put_scaled(printer, whole * scale + distribution->sum % count * scale / count);
	} else {
		out_mean(printer->out, distribution, 2);
		out_string(printer->out, printer->unit->symbol);
	}
}

/* A linear histogram's bounds may be close, so they are exact. Others are powers of two. */
static void put_edge(const struct printer *printer, s128 edge)
{
	const char *prefix = " KMGTPE";

	if (printer->head->kind == AGGREGATE_LINEAR_HIST) {
		put_exact(printer, edge);
	} else if (*printer->unit->symbol) {
		put_amount(printer, "", edge);
	} else {
		for (; edge && edge % 1024 == 0 && prefix[1]; prefix++)
			edge /= 1024;
		put_integer(printer->out, edge);
		if (*prefix != ' ')
			out_char(printer->out, *prefix);
	}
}

static void put_label(const struct printer *printer, const struct bucket *bucket)
{
	const bool mirrored = printer->head->kind == AGGREGATE_HIST && bucket->max < -1 &&
			      bucket->min < bucket->max;
	struct out *out = printer->out;

	out_char(out, mirrored || bucket->min == NO_LOWER_BOUND ? '(' : '[');
	if (bucket->min == NO_LOWER_BOUND)
		out_string(out, "...");
	else
		put_edge(printer, bucket->min - mirrored);
	if (bucket->min == bucket->max) {
		out_char(out, ']');
		return;
	}
	out_string(out, ", ");
	if (bucket->max == NO_UPPER_BOUND)
		out_string(out, "...");
	else
		put_edge(printer, bucket->max + !mirrored);
	out_char(out, mirrored ? ']' : ')');
}

void out_amount(struct out *out, const struct unit *unit, s128 value)
{
	put_amount(&(struct printer){ .out = out, .unit = unit }, "", value);
}

void out_mean_amount(struct out *out, const struct unit *unit,
		     const struct distribution *distribution)
{
	put_mean(&(struct printer){ .out = out, .unit = unit }, "", distribution);
}

void out_bucket(struct out *out, const struct unit *unit, const struct aggregate_head *head,
		const struct bucket *bucket)
{
	put_label(&(struct printer){ .out = out, .unit = unit, .head = head }, bucket);
}

/* The buckets in use, and the empty ones between them unless they are many. */
static void list_buckets(bucket_list *list, struct distribution distribution)
{
	struct bucket used;

	while (distribution_take_bucket(&distribution, &used)) {
		const size_t gap_start = list->count;

		while (list->count && vec_last(list)->max + 1 < used.min) {
			const s128 next = vec_last(list)->max + 1;

			if (list->count - gap_start == LONGEST_GAP) {
				list->count = gap_start;
				break;
			}
			vec_push(list, bucket_around(distribution.head, next));
		}
		vec_push(list, used);
	}
}

/* Returns the length of the longest. */
static size_t make_labels(struct printer *printer)
{
	const struct printer labeller = { &printer->labels, printer->unit, .head = printer->head };
	size_t longest = 0;

	printer->labels.size = printer->label_ends.count = 0;
	vec_for_each(bucket, &printer->buckets) {
		const size_t start = printer->labels.size;

		put_label(&labeller, bucket);
		vec_push(&printer->label_ends, printer->labels.size);
		longest = MAX(longest, printer->labels.size - start);
	}
	return longest;
}

static void put_bars(struct printer *printer, const struct distribution *distribution)
{
	size_t label_width, count_width = COUNT_WIDTH, bar_width = BAR_WIDTH, label_start = 0;
	struct out *out = printer->out;
	const size_t scratch = out->size;
	bucket_list *buckets = &printer->buckets;
	u64 most = 1;

	buckets->count = 0;
	list_buckets(buckets, *distribution);
	label_width = make_labels(printer);
	label_width = MAX(label_width, LABEL_WIDTH);
	vec_for_each(bucket, buckets)
		most = MAX(most, bucket->count);
	out_unsigned(out, most);
	count_width = MAX(count_width, out->size - scratch);
	out->size = scratch;
	while (printer->width && bar_width > NARROWEST_BAR &&
	       label_width + count_width + bar_width + strlen("  ||") > printer->width)
		bar_width--;

	vec_for_each(bucket, buckets) {
		/* The tail is what people look for, so a single hit must show. */
		const size_t length =
			MAX((u128)bucket->count * bar_width / most, bucket->count > 0);
		const size_t label_end = printer->label_ends.items[bucket - buckets->items];

		if (bucket > buckets->items && bucket[-1].max + 1 < bucket->min)
			out_string(out, "...\n");
		out_bytes(out, printer->labels.data + label_start, label_end - label_start);
		out_repeat(out, ' ', label_width + 1 - (label_end - label_start));
		label_start = label_end;
		out_unsigned_in(out, bucket->count, count_width, ' ');
		out_string(out, " |");
		out_repeat(out, '@', length);
		out_repeat(out, ' ', bar_width - length);
		out_string(out, "|\n");
	}
}

static ALWAYS_INLINE void put_count(const struct printer *printer, const char *before,
				    const struct distribution *distribution)
{
	out_string(printer->out, before);
	out_unsigned(printer->out, distribution->count);
}

static void put_result(const struct printer *printer, const struct distribution *distribution)
{
	switch (printer->head->kind) {
	case AGGREGATE_HIST:
	case AGGREGATE_LINEAR_HIST:
		put_count(printer, " count ", distribution);
		if (printer->head->flags & AGGREGATE_BUCKETS_ONLY)
			break;
		put_mean(printer, ", mean ", distribution);
		put_amount(printer, ", p50 ", distribution_percentile(distribution, 500));
		put_amount(printer, ", p90 ", distribution_percentile(distribution, 900));
		put_amount(printer, ", p99 ", distribution_percentile(distribution, 990));
		put_amount(printer, ", max ", distribution->max);
		break;
	case AGGREGATE_STATS:
		put_count(printer, " count ", distribution);
		put_amount(printer, ", sum ", distribution->sum);
		put_mean(printer, ", mean ", distribution);
		put_amount(printer, ", min ", distribution->min);
		put_amount(printer, ", max ", distribution->max);
		break;
	case AGGREGATE_COUNT:
		put_count(printer, " ", distribution);
		break;
	case AGGREGATE_SUM:
		put_amount(printer, " ", distribution->sum);
		break;
	case AGGREGATE_MINIMUM:
		put_amount(printer, " ", distribution->min);
		break;
	case AGGREGATE_MAXIMUM:
		put_amount(printer, " ", distribution->max);
		break;
	case AGGREGATE_MEAN:
		put_mean(printer, " ", distribution);
		break;
	default:
		break;
	}
}

static bool has_bars(const struct printer *printer, const struct distribution *distribution)
{
	return !printer->hides_bars && aggregate_is_histogram(printer->head->kind) &&
	       distribution->count;
}

/* With no `row`, the one line of an empty aggregate. */
static void put_row(struct printer *printer, const struct aggregate_rows *rows, const u32 *row,
		    const struct distribution *distribution)
{
	const struct aggregate *aggregate = &rows->aggregate;
	const enum aggregate_kind kind = printer->head->kind;
	struct out *out = printer->out;

	out_bytes(out, printer->name.data, printer->name.size);
	if (row && rows->key_schema) {
		out_char(out, '[');
		value_text(out, rows->key_schema, aggregate_key(aggregate, *row),
			   printer->head->key_size, &rows->context);
		out_char(out, ']');
	}
	out_char(out, ':');
	if (!row || (!distribution->count && !rows->value_schema)) {
		const bool is_total = kind == AGGREGATE_COUNT || kind == AGGREGATE_SUM;

		out_string(out, is_total && !rows->key_schema ? " 0\n" : " No samples\n");
		return;
	}
	if (distribution->count)
		put_result(printer, distribution);
	if (rows->value_schema) {
		out_string(out, kind == AGGREGATE_MAP || !distribution->count ? " " : ", ");
		value_text(out, rows->value_schema, aggregate_value(aggregate, *row),
			   printer->head->value_size, &rows->context);
	}
	out_char(out, '\n');
	if (has_bars(printer, distribution))
		put_bars(printer, distribution);
}

static void put_seconds(struct out *out, const char *before, u64 ns, bool exact)
{
	out_printf(out, "%s%llu.%0*llu", before, ns / NS_PER_SECOND, exact ? 9 : 6,
		   ns % NS_PER_SECOND / (exact ? 1 : NS_PER_US));
}

static void put_interval(struct out *out, const struct catalog *catalog,
			 const struct aggregate_head *head, bool exact)
{
	put_seconds(out, head->flags & AGGREGATE_PREVIEW ? "\n--- so far: " : "\n--- ", head->start,
		    exact);
	put_seconds(out, " to ", head->end, exact);
	out_string(out, " ---");
	if (!catalog->reference_wall_ns)
		return;
	out_char(out, ' ');
	out_local_time(out, catalog_wall_ns(catalog, head->end));
}

void aggregate_text(struct out *out, const struct catalog *catalog, const struct moment *moment,
		    const struct view_options *options, u32 width)
{
	struct aggregate_rows rows;
	const struct aggregate_head *head = &rows.aggregate.head;
	struct printer printer = { .out = out, .head = head, .width = width };
	bool has_stacks, had_bars = false;

	if (!aggregate_rows_open(&rows, catalog, moment, options))
		return;
	has_stacks = aggregate_has_stacks(&rows.aggregate);
	escape_text(&printer.name, rows.aggregate.name, strlen(rows.aggregate.name));
	printer.hides_bars = options->hide_bars;
	printer.unit = unit_of(rows.aggregate.name);
	if (head->flags & AGGREGATE_OPENS_INTERVAL && !options->hide_interval)
		put_interval(out, catalog, head, options->nanoseconds);
	out_char(out, '\n');
	if (head->flags & AGGREGATE_WHOLE_MACHINE)
		out_string(out, "(of the whole machine, not of the target)\n");
	if (!rows.shown.count)
		put_row(&printer, &rows, NULL, &(struct distribution){});
	vec_for_each(row, &rows.shown) {
		const struct distribution distribution = distribution_of(&rows.aggregate, *row);

		if (row > rows.shown.items &&
		    (has_bars(&printer, &distribution) || had_bars || has_stacks))
			out_char(out, '\n');
		had_bars = has_bars(&printer, &distribution);
		put_row(&printer, &rows, row, &distribution);
	}
	if (rows.shown.count < head->row_count)
		out_printf(out, "(%zu of %u keys)\n", rows.shown.count, head->row_count);
	out_free(&printer.name);
	vec_free(&printer.buckets);
	out_free(&printer.labels);
	vec_free(&printer.label_ends);
	aggregate_rows_close(&rows);
}
