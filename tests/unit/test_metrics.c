/* Metrics: the error of native histograms, and what takes a long run or two scripts to see. */
#include "unit.h"

#include <bpf/btf.h>
#include <math.h>

#include "base/guard.h"
#include "capture/snapshots/table.h"
#include "views/prometheus/metrics.h"

#define MINUTE (60 * NS_PER_SECOND)

/* The widest cell that a script can make around a value: 32 of them fill each power of two. */
static struct aggregate_cell cell_around(u64 value)
{
	const u64 low_bits = (1ULL << (58 - __builtin_clzll(value | 32))) - 1;

	return (struct aggregate_cell){ .count = 2,
					.least = value & ~low_bits,
					.most = value | low_bits };
}

static void a_native_bucket_is_within_4_percent_of_its_values(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		const struct base_unit *unit = base_unit_of(round % 2 ? "wait_ns" : "size_bytes");
		const struct aggregate_cell cell =
			cell_around(random_next(&seed) >> random_below(&seed, 64) | 1);
		const double scale = (double)power_of_ten(unit->decimals);
		struct histogram histogram = {};
		double index;

		histogram_add(&histogram, &(bound_list){}, unit,
			      &(struct distribution){ .cells = &cell, .cells_end = &cell + 1 });
		index = histogram.positive.items->index;
		assert_true(exp2(index / 32) * scale < (double)cell.least * 1.04);
		assert_true(exp2((index - 1) / 32) * scale > (double)cell.most * 0.96);
		histogram_free(&histogram);
	}
}

struct run {
	struct catalog catalog;
	struct view_options options;
	struct metrics *metrics;
	u32 number; /* of the aggregate that is counted in */
};

static void start_run(struct run *run, u64 refresh_ns)
{
	struct btf *btf = btf__new_empty();
	struct error err;

	*run = (struct run){ .options = { .max_series = 2, .refresh_ns = refresh_ns } };
	catalog_add_schema(&run->catalog,
			   schema_from_btf("calls", btf, btf__add_int(btf, "u32", 4, 0), &err));
	btf__free(btf);
	run->metrics = metrics_create(&run->catalog, &run->options);
}

static void count_key(struct run *run, u64 time, u32 key)
{
	struct snapshot_table table = { .name = "calls",
					.head = { .kind = AGGREGATE_COUNT,
						  .end = time,
						  .key_size = sizeof(key),
						  .value_schema = NO_SCHEMA,
						  .number = run->number } };
	AUTO(out_free) struct out body = {};

	snapshot_table_add(&table, &key, 0, &(struct aggregate_cell){ .count = 1 });
	snapshot_table_encode(&table, &body);
	snapshot_table_free(&table);
	metrics_add(run->metrics,
		    &(struct moment){ &(struct record){ .body = body.data, .body_size = body.size },
				      .comm = NULL });
}

static void end_run(struct run *run, struct out *text)
{
	struct exposition *exposition = metrics_expose(run->metrics, &(struct ledger){}, NULL);

	exposition_text(exposition, text);
	exposition_free(exposition);
	metrics_free(run->metrics);
	catalog_free(&run->catalog);
}

/* Key 1 stays busy, 2 falls idle, and 3 comes while there is no room and again much later. */
static void churn(struct out *text, u64 refresh_ns)
{
	static const u32 keys[] = { 1, 2, 3, 1, 3 }, minutes[] = { 1, 2, 3, 17, 20 };
	struct run run;

	start_run(&run, refresh_ns);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		count_key(&run, minutes[i] * MINUTE, keys[i]);
	end_run(&run, text);
}

static void idle_keys_make_room_in_a_watched_run(void **state)
{
	AUTO(out_free) struct out text = {};

	(void)state;
	churn(&text, NS_PER_SECOND);
	assert_non_null(strstr(out_text(&text), "counter\nbpftrace_calls_total{key=\"1\"} 2\n"
						"bpftrace_calls_total{overflow=\"true\"} 1\n"
						"bpftrace_calls_total{key=\"3\"} 1\n"));
	assert_non_null(strstr(text.data, "retired_keys_total{aggregate=\"calls\"} 1\n"));
}

static void a_single_document_drops_no_key(void **state)
{
	AUTO(out_free) struct out text = {};

	(void)state;
	churn(&text, 0);
	assert_non_null(strstr(out_text(&text), "bpftrace_calls_total{key=\"2\"} 1\n"
						"bpftrace_calls_total{overflow=\"true\"} 2\n"));
}

static void namesakes_stay_apart(void **state)
{
	AUTO(out_free) struct out text = {};
	struct run run;

	(void)state;
	start_run(&run, NS_PER_SECOND);
	for (u64 time = 1; time <= 3; time++) {
		count_key(&run, time, 7);
		count_key(&run, time, 7);
	}
	end_run(&run, &text);
	assert_non_null(strstr(out_text(&text), "bpftrace_calls_total{key=\"7\"} 3\n"));
	assert_non_null(strstr(text.data, "bpftrace_calls_2_total{key=\"7\"} 3\n"));
}

/* A recording has no record of an aggregate in an interval where it was empty. */
static void namesakes_stay_apart_when_one_is_idle(void **state)
{
	AUTO(out_free) struct out text = {};
	struct run run;

	(void)state;
	start_run(&run, 0);
	for (u64 time = 1; time <= 3; time++)
		for (run.number = time == 1 ? 1 : 2; run.number <= 2; run.number++)
			count_key(&run, time, 7);
	end_run(&run, &text);
	assert_non_null(strstr(out_text(&text), "bpftrace_calls_total{key=\"7\"} 1\n"));
	assert_non_null(strstr(text.data, "bpftrace_calls_2_total{key=\"7\"} 3\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_native_bucket_is_within_4_percent_of_its_values),
		cmocka_unit_test(idle_keys_make_room_in_a_watched_run),
		cmocka_unit_test(a_single_document_drops_no_key),
		cmocka_unit_test(namesakes_stay_apart),
		cmocka_unit_test(namesakes_stay_apart_when_one_is_idle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
