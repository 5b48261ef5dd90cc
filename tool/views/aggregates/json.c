/* An aggregate as JSON: one object for each key. */
#include "base/guard.h"
#include "base/text/date.h"
#include "views/aggregates/aggregate.h"
#include "views/aggregates/rows.h"
#include "views/json/values.h"

static const char *const type_names[AGGREGATE_KINDS] = {
	[AGGREGATE_HIST] = "hist", [AGGREGATE_LINEAR_HIST] = "hist", [AGGREGATE_COUNT] = "count",
	[AGGREGATE_SUM] = "sum",   [AGGREGATE_MINIMUM] = "min",	     [AGGREGATE_MAXIMUM] = "max",
	[AGGREGATE_MEAN] = "mean", [AGGREGATE_STATS] = "stats",	     [AGGREGATE_MAP] = "map",
};

static const struct percentile {
	const char *name;
	u32 per_mille;
} percentiles[] = { { "p50", 500 }, { "p90", 900 }, { "p99", 990 }, { "p999", 999 } };

const char *aggregate_type_name(enum aggregate_kind kind)
{
	return type_names[kind];
}

static void put_name(struct out *out, const char *name)
{
	out_string(out, ",\"");
	out_string(out, name);
	out_string(out, "\":");
}

/* A number beyond 64 bits is an overflow or a bucket's open end, and becomes null. */
static void put_number(struct out *out, bool known, s128 value)
{
	if (known && value >= INT64_MIN && value <= UINT64_MAX)
		out_integer128(out, value, true);
	else
		out_string(out, "null");
}

static void put_member(struct out *out, const char *name, bool known, s128 value)
{
	put_name(out, name);
	put_number(out, known, value);
}

static bool has_statistics(const struct distribution *distribution)
{
	return distribution->count && !(distribution->head->flags & AGGREGATE_BUCKETS_ONLY);
}

static void put_mean(struct out *out, const char *name, const struct distribution *distribution)
{
	put_name(out, name);
	if (has_statistics(distribution))
		out_mean(out, distribution, 3);
	else
		out_string(out, "null");
}

static void put_statistics(struct out *out, const struct distribution *distribution)
{
	const bool known = has_statistics(distribution);

	put_member(out, "count", true, distribution->count);
	put_member(out, "sum", known, distribution->sum);
	put_member(out, "min", known, distribution->min);
	put_member(out, "max", known, distribution->max);
	put_mean(out, "mean", distribution);
}

static void put_histogram(struct out *out, struct distribution distribution)
{
	const bool known = has_statistics(&distribution);
	struct bucket bucket;

	put_statistics(out, &distribution);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		put_member(
			out, percentiles[i].name, known,
			known ? distribution_percentile(&distribution, percentiles[i].per_mille) :
				0);
	out_string(out, ",\"buckets\":[");
	for (bool first = true;
	     distribution.count && distribution_take_bucket(&distribution, &bucket);
	     first = false) {
		out_string(out, first ? "{\"min\":" : ",{\"min\":");
		put_number(out, true, bucket.min);
		put_member(out, "max", true, bucket.max);
		put_member(out, "count", true, bucket.count);
		out_char(out, '}');
	}
	out_char(out, ']');
}

static void put_result(struct out *out, const struct distribution *distribution)
{
	switch (distribution->head->kind) {
	case AGGREGATE_HIST:
	case AGGREGATE_LINEAR_HIST:
		put_histogram(out, *distribution);
		break;
	case AGGREGATE_STATS:
		put_statistics(out, distribution);
		break;
	case AGGREGATE_COUNT:
		put_member(out, "value", true, distribution->count);
		break;
	case AGGREGATE_SUM:
		put_member(out, "value", true, distribution->sum);
		break;
	case AGGREGATE_MINIMUM:
		put_member(out, "value", distribution->count, distribution->min);
		break;
	case AGGREGATE_MAXIMUM:
		put_member(out, "value", distribution->count, distribution->max);
		break;
	case AGGREGATE_MEAN:
		put_mean(out, "value", distribution);
		break;
	default:
		break;
	}
}

/* With no `row`, the one object of an empty aggregate. */
static void put_object(struct out *out, const struct aggregate_rows *rows, const u32 *row,
		       const char *wall_time)
{
	const struct aggregate *aggregate = &rows->aggregate;
	const struct aggregate_head *head = &aggregate->head;
	const struct distribution distribution =
		row ? distribution_of(aggregate, *row) : (struct distribution){ .head = head };

	out_string(out, "{\"type\":");
	out_json_string(out, type_names[head->kind]);
	json_string(out, "name", aggregate->name);
	put_name(out, "key");
	if (row && rows->key_schema)
		value_json(out, rows->key_schema, aggregate_key(aggregate, *row), head->key_size,
			   &rows->context);
	else
		out_string(out, "null");
	put_member(out, "start", true, head->start);
	put_member(out, "end", true, head->end);
	json_string(out, "wall_time", wall_time);
	if (head->flags & AGGREGATE_PREVIEW)
		json_bool(out, "partial", true);
	if (head->flags & AGGREGATE_WHOLE_MACHINE)
		json_bool(out, "whole_machine", true);
	put_result(out, &distribution);
	if (row && rows->value_schema) {
		put_name(out, "value");
		value_json(out, rows->value_schema, aggregate_value(aggregate, *row),
			   head->value_size, &rows->context);
	} else if (head->kind == AGGREGATE_MAP) {
		put_member(out, "value", false, 0);
	}
	out_string(out, "}\n");
}

void aggregate_json(struct out *out, const struct catalog *catalog, const struct moment *moment,
		    const struct view_options *options)
{
	AUTO(out_free) struct out text = {};
	const char *wall_time = NULL;
	struct aggregate_rows rows;

	if (!aggregate_rows_open(&rows, catalog, moment, options))
		return;
	if (catalog->reference_wall_ns) {
		out_utc_time(&text, catalog_wall_ns(catalog, rows.aggregate.head.end));
		wall_time = out_text(&text);
	}
	if (!rows.shown.count)
		put_object(out, &rows, NULL, wall_time);
	vec_for_each(row, &rows.shown)
		put_object(out, &rows, row, wall_time);
	aggregate_rows_close(&rows);
}
