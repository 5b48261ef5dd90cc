/* The replay as an iterator, and the heap that its merge uses. */
#include "unit.h"

#include "base/containers/heap.h"
#include "timeline/replay/replay.h"

#define RECORDINGS "tests/live/perfdata/recordings/"

struct source {
	const char *path;
	struct catalog catalog;
	struct reader *reader;
	struct replay *replay;
	u64 samples, periods, time;
};

/* Returns false at the end. */
static bool take_sample(struct source *source)
{
	enum input_status status;
	struct record record;
	struct error err;

	do
		status = replay_next(source->replay, &record, &err);
	while (status == INPUT_RECORD && record.header->type != PERF_RECORD_SAMPLE);
	if (status == INPUT_END)
		return false;
	assert_int_equal(status, INPUT_RECORD);
	assert_true(record.time >= source->time);
	source->time = record.time;
	source->periods += record.period;
	source->samples++;
	return true;
}

static void recordings_can_be_read_in_turns(void **state)
{
	struct source sources[] = {
		{ .path = RECORDINGS "version-1-compressed.data" },
		{ .path = RECORDINGS "perf-7.2-compressed.data" },
		{ .path = RECORDINGS "perf-7.2-pipe.data" },
	};
	const size_t count = ARRAY_SIZE(sources);
	struct error err;

	(void)state;
	for (struct source *source = sources; source < sources + count; source++) {
		const struct reader_options options = { .path = source->path, .force = true };

		source->reader = reader_open(&options, &source->catalog, &err);
		assert_non_null(source->reader);
		source->replay =
			replay_create(source->reader, &source->catalog, &(struct replay_options){});
	}
	for (size_t turn = 0, open = count; open; turn++) {
		struct source *source = &sources[turn % count];

		if (!source->replay || take_sample(source))
			continue;
		replay_free(source->replay);
		reader_free(source->reader);
		catalog_free(&source->catalog);
		source->replay = NULL;
		open--;
	}

	/* As perf script prints them. */
	assert_int_equal(sources[0].samples, 200);
	assert_int_equal(sources[1].samples, 207);
	assert_int_equal(sources[1].periods, 414829656);
	assert_int_equal(sources[2].samples, 232);
	assert_int_equal(sources[2].periods, 819165588);
}

static void a_heap_orders_by_key_and_then_by_tie_break(void **state)
{
	enum {
		KEYS = 31,
		TIES = 33
	};
	static char items[KEYS * TIES];
	min_heap heap = {};

	(void)state;
	/* 400 has no factor in common with the count, so this visits each item once. */
	for (size_t i = 0; i < sizeof(items); i++) {
		const size_t at = i * 400 % sizeof(items);

		heap_push(&heap, (struct heap_entry){ at / TIES, at % TIES, &items[at] });
	}
	heap_replace_least(&heap, (struct heap_entry){ KEYS, 0, items });
	for (size_t i = 1; i <= sizeof(items); i++)
		assert_ptr_equal(heap_pop(&heap), &items[i % sizeof(items)]);
	assert_int_equal(heap.count, 0);
	vec_free(&heap);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recordings_can_be_read_in_turns),
		cmocka_unit_test(a_heap_orders_by_key_and_then_by_tie_break),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
