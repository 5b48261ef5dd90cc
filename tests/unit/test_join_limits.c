/* The join at its limits of memory and time. */
#include "unit.h"

#include "base/alloc.h"
#include "observer.h"
#include "timeline/spans/path/follow.h"
#include "timeline/spans/threads/requests.h"

/* One span of a minute, amid as much again, on a thread that runs 3 ms and sleeps 1 ms by turns. */
static struct timeline *play_a_minute(struct observer *observer, u64 journal_size)
{
	static struct timeline_options options;
	struct timeline *timeline;

	options.spans = (struct span_options){
		.during = true, .off_cpu = true, .slowest = 1, .journal_size = journal_size
	};
	timeline = observer_start(observer, &options);
	for (u32 tick = 0; tick < 120000; tick += 4) {
		observer_send_at(observer, time_of_tick(tick), 0, ENTER, 0);
		observer_send_at(observer, time_of_tick(tick + 1), 0, SAMPLE, 0);
		observer_send_at(observer, time_of_tick(tick + 2), 0, SAMPLE, 0);
		observer_send_at(observer, time_of_tick(tick + 3), 0, LEAVE, 0);
	}
	observer_send_at(observer, time_of_tick(120000), 0, ENTER, 0);
	observer_send_at(observer, time_of_tick(120000), 0, SPAN, 60000);
	observer_finish(observer);
	return timeline;
}

static u64 time_on_path(const struct slow_span *span, enum thread_state state)
{
	u64 ns = 0;

	vec_for_each(step, &span->path.steps)
		ns += step->activity->state == state ? step->ns : 0;
	return ns;
}

static void a_full_journal_merges_its_entries_and_keeps_their_sums(void **unused)
{
	static struct observer observer;

	(void)unused;
	for (u64 size = 0; size <= 256 << 10; size += 256 << 10) {
		struct timeline *timeline = play_a_minute(&observer, size);
		const struct slow_span *span = timeline_slowest(timeline)->spans.items[0];
		const u64 error = size ? 3 : 0; /* of the cut, in ticks and in samples */

		assert_int_equal(observer.outlasted, 0);
		assert_in_range(observer.time[THREAD_RUNNING] + observer.time[THREAD_BLOCKED],
				60 * NS_PER_SECOND, 60 * NS_PER_SECOND + error);
		assert_in_range(observer.time[THREAD_BLOCKED], (15000 - error) * TICK_NS,
				(15000 + error) * TICK_NS);
		assert_in_range(observer.samples, 30000 - error, 30000 + error);
		assert_int_equal(span->spent[THREAD_BLOCKED], observer.time[THREAD_BLOCKED]);
		assert_int_equal(span->samples, observer.samples);
		assert_in_range(time_on_path(span, THREAD_BLOCKED) + error * TICK_NS,
				span->spent[THREAD_BLOCKED],
				span->spent[THREAD_BLOCKED] + 2 * error * TICK_NS);
		assert_in_range(time_on_path(span, THREAD_UNSEEN), 0, error);
		observer_free(&observer, timeline);
	}
}

static void a_beginning_that_had_to_be_forgotten_is_a_loss(void **unused)
{
	static struct observer observer;
	struct timeline *timeline = play_a_minute(&observer, 8 << 10);

	(void)unused;
	assert_int_equal(observer.outlasted, 1);
	assert_true(observer.samples < 30000);
	observer_free(&observer, timeline);
}

/* The waker runs for one tick in four, through far more entries than are read exactly. */
static void a_wait_that_is_too_costly_to_follow_is_estimated(void **unused)
{
	const struct timeline_options options = { .spans = { .off_cpu = true, .wakers = true } };
	static const int moves[] = { ENTER, PREEMPT };
	static struct observer observer;
	struct timeline *timeline = observer_start(&observer, &options);
	const u64 ticks = 1200000;

	(void)unused;
	observer_send_at(&observer, time_of_tick(0), 0, LEAVE, 0);
	for (u32 tick = 0; tick <= ticks; tick += tick % 4 ? 3 : 1)
		observer_send_at(&observer, time_of_tick(tick), 1, moves[tick % 4], 0);
	observer_send(&observer, time_of_tick(ticks),
		      &(struct move){ WAKE, 0, 1, .has_waker = true });
	observer_finish(&observer);
	assert_int_equal(observer.time[THREAD_BLOCKED], ticks * TICK_NS);
	assert_in_range(observer.waker_steps, 100, 1024);
	assert_in_range(observer.waker_ran, ticks * TICK_NS / 5, ticks * TICK_NS * 3 / 10);
	observer_free(&observer, timeline);
}

static void requests_that_no_thread_turns_to_are_forgotten(void **unused)
{
	const struct span_options options = { .during = true };
	struct join *join = NEW(struct join);

	(void)unused;
	join->options = &options;
	for (u64 id = 1; id < 100000; id++)
		requests_subject(join, id, time_of_tick(0));
	assert_in_range(join->requests.count, 16384, 2 * 16384 + 1);
	join_free(join);
}

/* Of a group's two samples one falls before the cut, which leaves an entry with none after it. */
static void a_payload_is_not_taken_for_the_cause_of_a_wait(void **unused)
{
	static const u8 payload[512] = { WAIT_DISK };
	const struct journal_source slice = {},
				    hit = { &(struct event){}, .body_size = sizeof(payload) };
	struct journal_entry entry = { .until = 100, .amount = 50, .state = THREAD_BLOCKED };
	struct subject *subject = subject_create(FIRST_TID, 100);
	struct join *join = NEW(struct join);
	struct journals *journals = &join->journals;
	struct critical_path path = {};

	(void)unused;
	table_put(&join->subjects, FIRST_TID, subject);
	journals->budget = SIZE_MAX;
	subject->journal = journal_create(journals);
	entry.source = dictionary_add_source(journals->dictionary, &slice, NULL);
	journal_add(journals, subject->journal, &entry);
	entry = (struct journal_entry){ .until = 100, .amount = 1, .samples = 1 };
	entry.source = dictionary_add_source(journals->dictionary, &hit, payload);
	journal_add(journals, subject->journal, &entry);
	journal_add(journals, subject->journal, &entry);
	vec_for_each(member, &subject->journal->entries)
		member->from = 0;

	journal_cut(journals, subject->journal, 90);
	assert_int_equal(vec_last(&subject->journal->entries)->samples, 0);
	follow_path(join, subject, 90, 100, &path);
	vec_for_each(step, &path.steps)
		assert_int_equal(step->activity->cause.kind, WAIT_UNKNOWN);
	path_free(&path);
	join_free(join);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_journal_merges_its_entries_and_keeps_their_sums),
		cmocka_unit_test(a_beginning_that_had_to_be_forgotten_is_a_loss),
		cmocka_unit_test(a_wait_that_is_too_costly_to_follow_is_estimated),
		cmocka_unit_test(requests_that_no_thread_turns_to_are_forgotten),
		cmocka_unit_test(a_payload_is_not_taken_for_the_cause_of_a_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
