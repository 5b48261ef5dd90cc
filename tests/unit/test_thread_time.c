/* How --off-cpu divides a thread's time among its states and samples. */
#include "unit.h"

#include "observer.h"

/* Threads of half a period each, and after every eight a period's work on the first thread. */
static void brief_threads_keep_their_time_and_show_where_it_goes(void **unused)
{
	const struct timeline_options options = { .spans = { .off_cpu = true } };
	static struct observer observer;
	struct timeline *timeline = observer_start(&observer, &options);
	uint64_t seed = 3;
	u64 now = time_of_tick(0);

	(void)unused;
	for (u32 thread = 1; thread <= 2000; thread++) {
		const u64 until_sample = random_below(&seed, TICK_NS);

		observer_send_at(&observer, now, thread, ENTER, 0);
		if (until_sample < TICK_NS / 2)
			observer_send_at(&observer, now + until_sample, thread, SAMPLE, 0);
		observer_send_at(&observer, now += TICK_NS / 2, thread, EXIT, 0);
		if (thread % 8)
			continue;
		observer_send_at(&observer, now, 0, ENTER, 0);
		observer_send_at(&observer, now += TICK_NS, 0, SAMPLE, 0);
		observer_send_at(&observer, now, 0, LEAVE, 0);
	}
	observer_finish(&observer);
	assert_int_equal(observer.first_thread_ran, 250 * TICK_NS);
	assert_int_equal(observer.time[THREAD_RUNNING], 1250 * TICK_NS);
	assert_in_range(observer.ran_without_stack, 0, 50 * TICK_NS);
	observer_free(&observer, timeline);
}

static void a_thread_that_is_woken_as_it_leaves_its_cpu_is_runnable(void **unused)
{
	const struct timeline_options options = { .spans = { .off_cpu = true } };
	static const int moves[] = { ENTER, WAKE, LEAVE, ENTER, LEAVE, ENTER };
	static struct observer observer;
	struct timeline *timeline = observer_start(&observer, &options);

	(void)unused;
	for (u32 tick = 0; tick < ARRAY_SIZE(moves); tick++)
		observer_send_at(&observer, time_of_tick(tick), 0, moves[tick], 0);
	observer_finish(&observer);
	assert_int_equal(observer.time[THREAD_WAITING], TICK_NS);
	assert_int_equal(observer.time[THREAD_BLOCKED], TICK_NS);
	observer_free(&observer, timeline);
}

static void long_unsampled_time_stays_with_its_thread(void **unused)
{
	const struct timeline_options options = { .spans = { .during = true, .off_cpu = true } };
	static struct observer observer;
	struct timeline *timeline = observer_start(&observer, &options);

	(void)unused;
	observer_send_at(&observer, time_of_tick(0), 0, ENTER, 0);
	observer_send_at(&observer, time_of_tick(50), 0, SPAN, 50);
	observer_send_at(&observer, time_of_tick(51), 1, SAMPLE, 0);
	observer_send_at(&observer, time_of_tick(52), 1, SPAN, 1);
	observer_finish(&observer);
	assert_non_null(strstr(out_text(&observer.log), " 100 0 42000000\n"));
	assert_int_equal(observer.time[THREAD_RUNNING], 51 * TICK_NS);
	observer_free(&observer, timeline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(brief_threads_keep_their_time_and_show_where_it_goes),
		cmocka_unit_test(a_thread_that_is_woken_as_it_leaves_its_cpu_is_runnable),
		cmocka_unit_test(long_unsampled_time_stays_with_its_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
