/* Records from their bytes to the ledger: parsing, rings, order, lateness. */
#include "unit.h"

#include "capture/rings/ring.h"
#include "kernel/events/event_names.h"
#include "kernel/events/perf_event.h"
#include "perfdata/read/translate.h"
#include "records/stream/build.h"
#include "timeline/order/order.h"
#include "timeline/timeline.h"

static struct event *add_event(struct catalog *catalog, u64 sample_type)
{
	const struct perf_event_attr attr = { .sample_type = sample_type, .sample_id_all = 1 };
	struct event *event = catalog_add_event(catalog, &attr, "event");

	catalog_add_id(catalog, event, event->index + 1);
	return event;
}

static void add_sample(struct order *order, u64 time, u64 serial)
{
	const struct sample_start sample = {
		.header = { PERF_RECORD_SAMPLE, 0, sizeof(sample) },
		.id = 1,
		.ip = serial,
		.time = time,
	};

	order_add(order, &sample, sizeof(sample));
}

struct checker {
	struct record_sink sink;
	u64 count, time, serial, limit;
};

static int check_order(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct checker *checker = container_of(sink, struct checker, sink);

	(void)err;
	assert_true(record->time > checker->time ||
		    (record->time == checker->time && record->ip > checker->serial));
	assert_true(record->time <= checker->limit);
	checker->time = record->time;
	checker->serial = record->ip;
	checker->count++;
	return 0;
}

static void records_leave_in_time_order_and_ties_keep_theirs(void **state)
{
	struct checker checker = { .sink.put = check_order };
	struct catalog catalog = {};
	struct order *order = order_create(&catalog);
	uint64_t seed = 3, serial = 0;
	struct error err;

	(void)state;
	add_event(&catalog, STREAM_SAMPLE_FIELDS);
	for (int round = 0; round < 300; round++) {
		const u64 spread = 1ULL << random_below(&seed, 45);

		for (u64 left = random_below(&seed, 1 << round % 11); left; left--)
			add_sample(order, checker.limit + 1 + random_below(&seed, spread),
				   ++serial);
		checker.limit += spread / 2;
		assert_int_equal(order_release(order, checker.limit, &checker.sink, NULL, &err), 0);
	}
	checker.limit = UINT64_MAX;
	assert_int_equal(order_release(order, checker.limit, &checker.sink, NULL, &err), 0);
	assert_int_equal(checker.count, serial);
	assert_int_equal(order_size(order), 0);
	order_free(order);
	catalog_free(&catalog);
}

/* After the sample's start, each word is its serial. */
static int check_filling(struct record_sink *sink, const struct record *record, struct error *err)
{
	const u64 *words = (const u64 *)record->header;

	for (size_t i = sizeof(struct sample_start) / 8; i < record->header->size / 8U; i++)
		assert_int_equal(words[i], record->ip);
	return check_order(sink, record, err);
}

static void add_filled_sample(struct order *order, u64 time, u64 serial, size_t words)
{
	const size_t size = sizeof(struct sample_start) + 8 * words;
	struct sample_start *sample = order_reserve(order, time, size);

	*sample = (struct sample_start){ { PERF_RECORD_SAMPLE, 0, size }, 1, serial, .time = time };
	while (words--)
		((u64 *)(sample + 1))[words] = serial;
}

/* As in a run: a pass takes each ring's nearly sorted records, and the newest are held back. */
static void held_records_stay_whole_in_bounded_memory(void **state)
{
	struct checker checker = { .sink.put = check_filling };
	struct catalog catalog = {};
	struct order *order = order_create(&catalog);
	uint64_t seed = 5, serial = 0;
	struct error err;

	(void)state;
	add_event(&catalog, STREAM_SAMPLE_FIELDS);
	for (u64 now = 10000; now < 300000; now += 1000) {
		for (u64 rings = 1 + random_below(&seed, 9); rings; rings--)
			for (u64 time = now; time < now + 1000; time += random_below(&seed, 40))
				add_filled_sample(order, time - random_below(&seed, 8), ++serial,
						  random_below(&seed, time % 100 ? 20 : 8000));
		checker.limit = now - 2000;
		assert_int_equal(order_release(order, checker.limit, &checker.sink, NULL, &err), 0);
		assert_in_range(order_size(order), 1, 2 << 20);
	}
	checker.limit = UINT64_MAX;
	assert_int_equal(order_release(order, checker.limit, &checker.sink, NULL, &err), 0);
	assert_int_equal(checker.count, serial);
	order_free(order);
	catalog_free(&catalog);
}

static void rings_shrink_on_large_machines(void **state)
{
	(void)state;
	assert_int_equal(ring_usual_size(2), 4 << 20);
	for (size_t cpus = 32; cpus <= 512; cpus++)
		assert_in_range(cpus * ring_usual_size(cpus), 64 << 20, 128 << 20);
	assert_int_equal(ring_usual_size(8192), 256 << 10);
}

static u64 shown_times[4], shown_count;

static void show_sample(struct view *view, const struct moment *moment)
{
	(void)view;
	shown_times[shown_count++] = moment->record->time;
}

static int finish_view(struct view *view, const struct ledger *ledger, struct error *err)
{
	struct out text = {};

	(void)view;
	(void)err;
	assert_int_equal(ledger->late, 1);
	ledger_describe(&text, ledger);
	assert_non_null(strstr(out_text(&text), "0 events, 3 samples"));
	assert_non_null(strstr(out_text(&text), "1 record: they came late"));
	out_free(&text);
	return 0;
}

static void a_late_record_is_shown_and_counted(void **state)
{
	static const u64 expected[] = { 200, 100, 300 };
	struct view view = { .sample = show_sample, .finish = finish_view };
	const struct timeline_options options = {};
	struct catalog catalog = {};
	struct order *order = order_create(&catalog);
	struct timeline *timeline;
	struct record_sink *sink;
	struct error err;

	(void)state;
	add_event(&catalog, STREAM_SAMPLE_FIELDS);
	timeline = timeline_create(&catalog, &options, &view, &err);
	sink = timeline_sink(timeline);
	add_sample(order, 200, 0);
	add_sample(order, 300, 0);
	assert_int_equal(order_release(order, 250, sink, NULL, &err), 0);
	add_sample(order, 100, 0);
	assert_int_equal(order_release(order, 350, sink, NULL, &err), 0);
	assert_int_equal(sink->finish(sink, &err), 0);
	assert_memory_equal(shown_times, expected, sizeof(expected));
	timeline_free(timeline);
	order_free(order);
	catalog_free(&catalog);
}

/* With one event a stream may have no id at all, and so a shorter trailer. */
static void a_built_symbol_has_the_padded_name_and_its_events_trailer(void **state)
{
	static const u64 types[] = { 0, PERF_SAMPLE_TID | PERF_SAMPLE_TIME, STREAM_SAMPLE_FIELDS,
				     STREAM_SAMPLE_FIELDS | PERF_SAMPLE_ID |
					     PERF_SAMPLE_STREAM_ID };
	static const u32 trailers[] = { 0, 16, 32, 48 };
	const struct ksymbol_body symbol = { .address = 0x1000 };
	const char *const names = "abcdefghijklmnopq";

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(types) * 17; i++) {
		const char *name = names + i % 17;
		struct catalog catalog = {};
		const struct event *event = add_event(&catalog, types[i / 17]);
		struct out out = {};
		struct record record;
		struct error err;

		if (types[i / 17] & PERF_SAMPLE_IDENTIFIER)
			event = add_event(&catalog, types[i / 17]);
		build_sideband(
			&out, event, (struct perf_event_header){ .type = PERF_RECORD_KSYMBOL },
			(struct record_origin){ 77, 1, 2, 3 }, &symbol, sizeof(symbol), name);
		assert_int_equal(record_parse(&catalog, (const void *)out.data, &record, &err), 0);
		assert_int_equal(record.header->size,
				 24 + ROUND_UP(strlen(name) + 1, 8) + trailers[i / 17]);
		assert_int_equal(record.header->size, out.size);
		assert_ptr_equal(record.event, event);
		assert_int_equal(record.time, i < 17 ? 0 : 77);
		assert_int_equal(record_time(&catalog, record.header), record.time);
		assert_string_equal(((const struct ksymbol_body *)record.body)->name, name);
		out_free(&out);
		catalog_free(&catalog);
	}
}

static void a_record_that_straddles_the_rings_end_comes_whole(void **state)
{
	static u64 data[64], wrapped[64];
	struct perf_event_mmap_page page = {};
	struct ring ring = { &page, (const u8 *)data, sizeof(data), .wrapped = wrapped };
	uint64_t seed = 4;

	(void)state;
	for (u64 serial = 0; serial < 1000; serial++) {
		const u64 words = 1 + random_below(&seed, 40), at = page.data_head / 8;
		const struct perf_event_header header = { .size = words * 8 };
		const u64 *got;

		memcpy(&data[at % 64], &header, sizeof(header));
		for (u64 i = 1; i < words; i++)
			data[(at + i) % 64] = serial + i;
		page.data_head += header.size;
		ring_begin(&ring);
		got = (const u64 *)ring_next(&ring);
		assert_non_null(got);
		for (u64 i = 1; got && i < words; i++)
			assert_int_equal(got[i], serial + i);
		assert_null(ring_next(&ring));
		ring_end(&ring);
		assert_int_equal(page.data_tail, page.data_head);
	}
}

static void a_size_that_cannot_be_ends_the_pass_and_is_noticed(void **state)
{
	static const u16 sizes[] = { 0, 4, 20, 72, 65528 };
	static u64 data[64];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct perf_event_mmap_page page = { .data_head = 64 };
		struct ring ring = { &page, (const u8 *)data, .size = sizeof(data) };

		memcpy(data, &(struct perf_event_header){ .size = sizes[i] }, sizeof(u64));
		ring_begin(&ring);
		assert_null(ring_next(&ring));
		ring_end(&ring);
		assert_true(ring.was_overrun);
		assert_int_equal(page.data_tail, page.data_head);
	}
}

static void the_ledger_keeps_what_cannot_be_counted_apart(void **state)
{
	const struct loss known = loss_of(LOSS_RING_FULL, LOST_EVENTS, 5, "seek");
	const struct loss unknown = loss_of(LOSS_RECURSION, LOST_HITS, LOSS_UNKNOWN, "enter");
	struct ledger ledger = { .events = 1 };
	struct out text = {};

	(void)state;
	ledger_add(&ledger, &unknown);
	ledger_describe(&text, &ledger);
	assert_string_equal(out_text(&text),
			    "1 event, 0 samples, 0 lost (not countable here: recursion)");
	ledger_add(&ledger, &known);
	ledger_add(&ledger, &known);
	assert_int_equal(ledger.losses.count, 2);
	assert_int_equal(ledger_lost(&ledger, LOST_EVENTS), 10);
	assert_int_equal(ledger_lost(&ledger, LOST_HITS), 0);
	out_free(&text);
	ledger_free(&ledger);
}

/* No emulated PMU drops samples, so the kernel's record is made here. */
static void samples_that_the_pmu_dropped_are_a_loss(void **state)
{
	const struct lost_samples_body body = { .count = 7 };
	struct catalog catalog = {};
	const struct event *event = add_event(&catalog, STREAM_SAMPLE_FIELDS);
	struct out out = {};
	struct record record;
	struct error err;
	struct translator translator = { .catalog = &catalog };
	const struct loss *loss;

	(void)state;
	build_sideband(&out, event, (struct perf_event_header){ .type = PERF_RECORD_LOST_SAMPLES },
		       origin_at(5), &body, sizeof(body), NULL);
	assert_int_equal(record_parse(&catalog, (const void *)out.data, &record, &err), 0);
	assert_true(needs_translation(&record));
	translate_record(&translator, &record);
	assert_true(translator_next(&translator, &record));
	loss = loss_in(&record);
	assert_non_null(loss);
	assert_true(loss->cause == LOSS_HARDWARE && loss->unit == LOST_SAMPLES && loss->count == 7);
	assert_true(translator_next(&translator, &record));
	assert_int_equal(record.header->type, PERF_RECORD_LOST_SAMPLES);
	assert_false(translator_next(&translator, &record));
	translator_free(&translator);
	out_free(&out);
	catalog_free(&catalog);
}

static void events_have_perfs_names(void **state)
{
	static const struct {
		const char *name;
		u32 type;
		u64 config;
	} cases[] = {
		{ "cpu-cycles", PERF_TYPE_HARDWARE, 0 },
		{ "branch-misses:upp", PERF_TYPE_HARDWARE, 5 },
		{ "faults:k", PERF_TYPE_SOFTWARE, 2 },
		{ "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000 },
		{ "LLC-stores", PERF_TYPE_HW_CACHE, 0x102 },
		{ "r01c2:u", PERF_TYPE_RAW, 0x1c2 },
		{ "cycles/period=1000/k", PERF_TYPE_HARDWARE, 0 },
	};
	struct perf_event_attr attr;
	struct error err;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(event_name_parse(cases[i].name, &attr, &err), 0);
		assert_int_equal(attr.type, cases[i].type);
		assert_int_equal(attr.config, cases[i].config);
	}
	assert_true(attr.sample_period == 1000 && attr.exclude_user && !attr.exclude_kernel);
	assert_int_equal(event_name_parse("cycles:upp", &attr, &err), 0);
	assert_true(attr.precise_ip == 2 && attr.exclude_kernel && !attr.exclude_user);
	assert_int_equal(event_name_parse("cycles:pppp", &attr, &err), -1);
	assert_int_equal(event_name_parse("cycles/period=1", &attr, &err), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_leave_in_time_order_and_ties_keep_theirs),
		cmocka_unit_test(held_records_stay_whole_in_bounded_memory),
		cmocka_unit_test(rings_shrink_on_large_machines),
		cmocka_unit_test(a_late_record_is_shown_and_counted),
		cmocka_unit_test(a_built_symbol_has_the_padded_name_and_its_events_trailer),
		cmocka_unit_test(a_record_that_straddles_the_rings_end_comes_whole),
		cmocka_unit_test(a_size_that_cannot_be_ends_the_pass_and_is_noticed),
		cmocka_unit_test(the_ledger_keeps_what_cannot_be_counted_apart),
		cmocka_unit_test(samples_that_the_pmu_dropped_are_a_loss),
		cmocka_unit_test(events_have_perfs_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
