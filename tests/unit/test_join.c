/* The join against brute force, on random histories of threads and spans. */
#include "unit.h"

#include "observer.h"
#include "timeline/spans/path/path.h"

#define THREADS 3
#define LONGEST_SPAN 60
#define REPORTED 32

/* What happens at each tick, and each thread's state from then to the next. */
struct story {
	struct move steps[TICKS];
	enum thread_state states[TICKS][THREADS];
};

static void make_story(struct story *story, uint64_t *seed)
{
	enum thread_state now[THREADS] = {};

	for (u32 tick = 0; tick < TICKS; tick++) {
		struct move step = { .thread =
					     tick < THREADS ? tick : random_below(seed, THREADS) };
		enum thread_state *state = &now[step.thread];
		const u64 dice = tick < THREADS + LONGEST_SPAN ? 0 : random_below(seed, 10);

		if (*state == THREAD_BLOCKED)
			step.what = dice < 7 ? WAKE : ENTER;
		else if (*state == THREAD_WAITING)
			step.what = dice < 2 ? WAKE : ENTER;
		else
			step.what = dice < 6 ? SAMPLE :
				    dice < 8 ? LEAVE :
				    dice < 9 ? PREEMPT :
					       SPAN;
		*state = step.what == LEAVE			   ? THREAD_BLOCKED :
			 step.what == PREEMPT || step.what == WAKE ? THREAD_WAITING :
								     THREAD_RUNNING;
		step.subject = random_below(seed, THREADS);
		step.length = random_below(seed, LONGEST_SPAN);
		step.has_waker = step.what == WAKE && now[step.subject] == THREAD_RUNNING;
		story->steps[tick] = step;
		memcpy(story->states[tick], now, sizeof(now));
	}
}

/* Whether a span of the thread holds everything from the first tick to the second. */
static bool is_inside(const struct story *story, u32 thread, u32 from, u32 to)
{
	for (u32 end = to; end < MIN(TICKS, to + LONGEST_SPAN); end++) {
		const struct move *step = &story->steps[end];

		if (step->what == SPAN && step->subject == thread && end - step->length <= from)
			return true;
	}
	return false;
}

/* With a seed, it flushes now and then, at times as late as a live run's can be. */
static struct timeline *play(struct observer *observer, const struct story *story,
			     const struct timeline_options *options, uint64_t *seed)
{
	struct timeline *timeline = observer_start(observer, options);
	struct error err;

	for (u32 tick = 0; tick < TICKS; tick++) {
		if (seed && !random_below(seed, 3))
			observer->sink->flush(observer->sink, time_of_tick(tick) + NS_PER_SECOND,
					      &err);
		observer_send(observer, time_of_tick(tick), &story->steps[tick]);
	}
	observer_finish(observer);
	return timeline;
}

static void check_totals(const struct story *story, const struct observer *observer)
{
	u64 expected[THREAD_STATES] = {};

	for (u32 tick = 0; tick < TICKS; tick++) {
		const struct move *step = &story->steps[tick];

		for (u32 thread = 0; thread < THREADS; thread++)
			if (is_inside(story, thread, tick, tick + 1))
				expected[story->states[tick][thread]] += TICK_NS;
		assert_int_equal(observer->shown[tick],
				 step->what == SPAN ||
					 (step->what == SAMPLE &&
					  is_inside(story, step->thread, tick, tick)));
	}
	assert_true(expected[THREAD_BLOCKED] && expected[THREAD_WAITING]);
	assert_memory_equal(observer->time, expected, sizeof(expected));
	assert_int_equal(observer->outlasted, 0);
}

static u32 spans_longer_than(const struct story *story, u64 ns)
{
	u32 count = 0;

	for (u32 tick = 0; tick < TICKS; tick++)
		count +=
			story->steps[tick].what == SPAN && story->steps[tick].length * TICK_NS > ns;
	return count;
}

/* The thread that a tick of this one's belongs to, as far as is known by the tick `end`. */
static u32 blamed(const struct story *story, u32 thread, u32 tick, u32 end)
{
	for (u32 next = tick + 1; next <= end && story->states[next - 1][thread] == THREAD_BLOCKED;
	     next++)
		if (story->steps[next].thread == thread && story->steps[next].has_waker)
			return blamed(story, story->steps[next].subject, tick, end);
	return thread;
}

static u32 most_hops;

static void check_path(const struct story *story, const struct slow_span *span, u32 end)
{
	u32 tick = end - story->steps[end].length;

	vec_for_each(step, &span->path.steps) {
		assert_int_equal(step->start, time_of_tick(tick));
		most_hops = MAX(most_hops, activity_hops(step->activity));
		for (; time_of_tick(tick) < step->start + step->ns; tick++) {
			const u32 thread = blamed(story, span->tid - FIRST_TID, tick, end);

			assert_int_equal(step->activity->thread.tid, FIRST_TID + thread);
			assert_int_equal(step->activity->state, story->states[tick][thread]);
		}
	}
	assert_int_equal(tick, end);
}

static void check_report(const struct story *story, const struct slowest *report)
{
	assert_int_equal(report->spans.count, REPORTED);
	for (u32 rank = 0; rank < REPORTED; rank++) {
		const struct slow_span *span = report->spans.items[rank];
		const u32 end = (span->end - time_of_tick(0)) / TICK_NS,
			  thread = span->tid - FIRST_TID;
		u64 spent[THREAD_STATES] = {}, samples = 0;

		assert_true(spans_longer_than(story, span->duration) <= rank);
		for (u32 tick = end - story->steps[end].length; tick < end; tick++) {
			spent[story->states[tick][thread]] += TICK_NS;
			samples += story->steps[tick].what == SAMPLE &&
				   story->steps[tick].thread == thread;
		}
		assert_memory_equal(span->spent, spent, sizeof(spent));
		assert_int_equal(span->samples, samples);
		check_path(story, span, end);
	}
}

static void time_inside_spans_is_shown_exactly_once(void **unused)
{
	static struct story story;
	static struct observer observer;

	(void)unused;
	for (uint64_t round = 0, seed = 1; round < 20; round++) {
		const struct timeline_options options = {
			.spans = { .during = true,
				   .off_cpu = true,
				   .slowest = REPORTED,
				   .window_ns = round % 2 ? LONGEST_SPAN * TICK_NS : 0 },
		};
		struct timeline *timeline;

		make_story(&story, &seed);
		timeline = play(&observer, &story, &options, NULL);
		assert_true(observer.in_order);
		check_totals(&story, &observer);
		check_report(&story, timeline_slowest(timeline));
		observer_free(&observer, timeline);
	}
	assert_int_equal(most_hops, THREADS - 1);
}

static void spans_longer_than_the_window_lose_nothing_live_or_replayed(void **unused)
{
	static struct story story;
	static struct observer replayed, live;

	(void)unused;
	for (uint64_t window = 1, seed = 2; window < LONGEST_SPAN; window += 6) {
		const struct timeline_options options = {
			.spans = { .during = true,
				   .off_cpu = true,
				   .slowest = REPORTED,
				   .window_ns = window * TICK_NS },
		};
		struct timeline *first, *second;

		make_story(&story, &seed);
		first = play(&replayed, &story, &options, NULL);
		second = play(&live, &story, &options, &seed);
		assert_string_equal(out_text(&live.log), out_text(&replayed.log));
		check_totals(&story, &live);
		check_report(&story, timeline_slowest(second));
		observer_free(&replayed, first);
		observer_free(&live, second);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_inside_spans_is_shown_exactly_once),
		cmocka_unit_test(spans_longer_than_the_window_lose_nothing_live_or_replayed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
