/* Aggregate records: merging, statistics, and damaged ones. */
#include "unit.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "capture/snapshots/table.h"
#include "views/aggregates/aggregate.h"
#include "views/aggregates/distribution.h"

#define VALUES 1000

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const s64 *)left, *(const s64 *)right);
}

/* As a script would: 32 buckets to each power of two. */
static void add_value(struct snapshot_table *table, s64 value)
{
	const u64 magnitude = magnitude_of(value);
	const int shift = 58 - __builtin_clzll(magnitude | 32);
	const s64 bucket = shift * 32L + (s64)(magnitude >> shift);

	snapshot_table_add(
		table, "", value < 0 ? -bucket : bucket,
		&(struct aggregate_cell){ 1, magnitude, magnitude, magnitude, 0, value < 0, 0 });
}

static void random_histogram(uint64_t *seed, s64 *values, struct out *body)
{
	struct snapshot_table table = { .name = "random_ns", .head.kind = AGGREGATE_HIST };
	const u32 spread = 1 + random_below(seed, 64);

	for (u32 i = 0; i < VALUES; i++) {
		values[i] = (s64)random_next(seed) >> (63 - random_below(seed, spread));
		add_value(&table, values[i]);
	}
	qsort(values, VALUES, sizeof(*values), by_value);
	snapshot_table_encode(&table, body);
	snapshot_table_free(&table);
}

static void check_buckets(struct distribution distribution, const s64 *values)
{
	struct bucket bucket;
	u64 taken = 0;

	while (distribution_take_bucket(&distribution, &bucket))
		for (u64 i = 0; i < bucket.count; i++, taken++)
			assert_true(bucket.min <= values[taken] && values[taken] <= bucket.max);
	assert_int_equal(taken, VALUES);
}

static void statistics_match_the_values(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 50; round++) {
		AUTO(out_free) struct out body = {};
		struct distribution distribution;
		struct aggregate aggregate;
		s64 values[VALUES];
		s128 sum = 0;

		random_histogram(&seed, values, &body);
		assert_true(aggregate_decode(
			&(struct record){ .body = body.data, .body_size = body.size }, &aggregate));
		distribution = distribution_of(&aggregate, 0);
		for (u32 i = 0; i < VALUES; i++) {
			const s128 estimate = distribution_percentile(&distribution, i + 1);

			assert_true(magnitude_of(estimate - values[i]) <=
				    magnitude_of(values[i]) * 16 / 1000);
			sum += values[i];
		}
		assert_true(distribution.sum == sum);
		assert_true(distribution.min == values[0] &&
			    distribution.max == values[VALUES - 1]);
		check_buckets(distribution, values);
	}
}

static void expect_mean(s128 sum, u64 count, const char *expected)
{
	AUTO(out_free) struct out text = {};

	out_mean(&text, &(struct distribution){ .count = count, .sum = sum }, 3);
	assert_string_equal(out_text(&text), expected);
}

static void means_are_rounded(void **state)
{
	(void)state;
	expect_mean(2, 3, "0.667");
	expect_mean(-1, 20, "-0.05");
	expect_mean(-1, 10000, "0");
	expect_mean(19999, 10000, "2");
	expect_mean((s128)UINT64_MAX * 3, 3, "18446744073709551615");
}

static void ignore_notice(const char *text)
{
	(void)text;
}

static void damaged_records_are_harmless(void **state)
{
	AUTO(out_free) struct out body = {}, text = {};
	const struct catalog catalog = {};
	u32 refused = 0;
	s64 values[VALUES];
	uint64_t seed = 2;

	(void)state;
	notice_set_printer(ignore_notice);
	random_histogram(&seed, values, &body);
	for (int round = 0; round < 2000; round++) {
		const u32 size = round % 8 ? body.size : 1 + random_below(&seed, body.size);
		AUTO_FREE u8 *copy = xmemdup(body.data, size);
		const struct record record = { .body = copy, .body_size = size };

		for (int i = 0; i < 3; i++)
			copy[random_below(&seed, MIN(size, 256))] =
				random_next(&seed) >> round % 64;
		text.size = 0;
		aggregate_text(&text, &catalog, &(struct moment){ .record = &record },
			       &(struct view_options){}, 0);
		aggregate_json(&text, &catalog, &(struct moment){ .record = &record },
			       &(struct view_options){});
		refused += !text.size;
	}
	assert_in_range(refused, 200, 1800);
}

/* The first release wrote no flag. */
static void a_plain_map_is_cumulative_without_the_flag(void **state)
{
	(void)state;
	for (enum aggregate_kind kind = AGGREGATE_COUNT; kind < AGGREGATE_KINDS; kind++) {
		AUTO(out_free) struct out body = {};
		struct aggregate aggregate = { .head.kind = kind, .name = "old" };

		aggregate_encode(&aggregate, &body);
		assert_true(aggregate_decode(
			&(struct record){ .body = body.data, .body_size = body.size }, &aggregate));
		assert_int_equal(aggregate.head.flags,
				 kind == AGGREGATE_MAP ? AGGREGATE_CUMULATIVE : 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(statistics_match_the_values),
		cmocka_unit_test(means_are_rounded),
		cmocka_unit_test(a_plain_map_is_cumulative_without_the_flag),
		cmocka_unit_test(damaged_records_are_harmless),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
