/* The join against brute force, on random histories of threads and spans. */
#include "unit.h"

#include "base/alloc.h"
#include "records/stream/private.h"
#include "timeline/spans/join.h"
#include "timeline/spans/path/path.h"
#include "timeline/spans/threads/requests.h"
#include "timeline/timeline.h"

#define THREADS 3
#define FIRST_TID 100
#define TICKS 1500
#define TICK_NS NS_PER_MS
#define LONGEST_SPAN 60
#define REPORTED 32
#define SYSTEM_CALL 0xffffffffc0000000

struct span_payload {
	u64 duration;
	u32 subject;
};

/* What happens at each tick, and each thread's state from then to the next. */
struct story {
	struct move {
		enum {
			SAMPLE,
			LEAVE,
			PREEMPT,
			WAKE,
			ENTER,
			SPAN,
			EXIT
		} what;
		u32 thread, subject, length;
		bool has_waker; /* a WAKE by `subject` */
	} steps[TICKS];
	enum thread_state states[TICKS][THREADS];
};

struct observer {
	struct view view;
	struct catalog catalog;
	struct record_sink *sink;
	struct out log;
	u64 time[THREAD_STATES];
	u32 shown[TICKS];
	u64 last_time, outlasted, samples;
	u64 first_thread_ran, ran_without_stack;
	u64 waker_steps, waker_ran;
	bool in_order;
};

static u64 time_of(u32 tick)
{
	return 10 * NS_PER_SECOND + tick * TICK_NS;
}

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

static void note(struct observer *observer, const struct moment *moment, u32 state, u64 ns)
{
	observer->in_order &= moment->record->time >= observer->last_time;
	observer->last_time = moment->record->time;
	observer->time[state] += ns;
	if (state == THREAD_RUNNING && moment->record->tid == FIRST_TID)
		observer->first_thread_ran += ns;
	out_printf(&observer->log, "%llu %u %u %llu\n", moment->record->time, moment->record->tid,
		   state, ns);
}

static void see_sample(struct view *view, const struct moment *moment)
{
	struct observer *observer = container_of(view, struct observer, view);
	const u64 tick = (moment->record->time - time_of(0)) / TICK_NS;

	if (tick < TICKS)
		observer->shown[tick]++;
	observer->samples += !moment->record->event->schema;
	note(observer, moment, THREAD_RUNNING, moment->weight_ns);
}

static void see_slice(struct view *view, const struct moment *moment,
		      const struct state_slice *slice)
{
	struct observer *observer = container_of(view, struct observer, view);

	if (slice->state == THREAD_RUNNING && !slice->stack.depth)
		observer->ran_without_stack += slice->ns;
	if (slice->waker && slice->waker->waiter) {
		observer->waker_steps++;
		observer->waker_ran += slice->waker->state == THREAD_RUNNING ? slice->ns : 0;
	}
	note(observer, moment, slice->state, slice->ns);
}

static void see_loss(struct view *view, const struct moment *moment, const struct loss *loss)
{
	(void)moment;
	assert_int_equal(loss->cause, LOSS_SPAN_WINDOW);
	container_of(view, struct observer, view)->outlasted += loss->count;
}

static int see_flush(struct view *view, struct error *err)
{
	(void)view, (void)err;
	return 0;
}

static int see_finish(struct view *view, const struct ledger *ledger, struct error *err)
{
	(void)ledger;
	return see_flush(view, err);
}

static struct schema *span_schema(void)
{
	struct schema *schema = schema_unknown("job");

	vec_push(&schema->fields,
		 (struct field){ xstrdup(""), FIELD_STRUCT, .size = sizeof(struct span_payload),
				 .extent = 3 });
	vec_push(&schema->fields, (struct field){ xstrdup("duration"), .size = 8, .extent = 1 });
	vec_push(&schema->fields,
		 (struct field){ xstrdup("of"), .offset = 8, .size = 4, .extent = 1 });
	schema->duration_field = 1;
	schema->subject_field = 2;
	schema->duration_scale = 1;
	return schema;
}

static void make_catalog(struct catalog *catalog)
{
	const struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					       .sample_period = TICK_NS };
	struct schema *schema = span_schema();
	struct event *job;

	catalog_add_event(catalog, &clock, "cpu-clock");
	catalog_add_event(catalog, &clock, "switch")->kind = EVENT_SWITCH_OUT;
	job = catalog_add_event(catalog, &clock, "bpf:job");
	job->kind = EVENT_SCRIPT;
	job->schema = schema;
	catalog_add_schema(catalog, schema);
}

static void send(struct observer *observer, u64 time, const struct move *step)
{
	static const struct perf_event_header headers[] = {
		[SAMPLE] = { .type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_USER },
		[LEAVE] = { .type = PERF_RECORD_SWITCH, .misc = PERF_RECORD_MISC_SWITCH_OUT },
		[PREEMPT] = { .type = PERF_RECORD_SWITCH,
			      .misc = PERF_RECORD_MISC_SWITCH_OUT |
				      PERF_RECORD_MISC_SWITCH_OUT_PREEMPT },
		[ENTER] = { .type = PERF_RECORD_SWITCH },
		[SPAN] = { .type = PERF_RECORD_SAMPLE },
		[EXIT] = { .type = PERF_RECORD_EXIT },
	};
	struct {
		struct private_head head;
		union {
			struct span_payload payload;
			struct task_body task;
			struct {
				struct named_task current;
				u32 flags, reserved;
				u64 frame;
			} wakeup;
		};
	} bytes = { private_head(PRIVATE_WAKEUP, origin_at(0), 0),
		    .payload = { step->length * TICK_NS, FIRST_TID + step->subject } };
	struct record record = {
		.header = &bytes.head.header,
		.time = time,
		.pid = FIRST_TID,
		.tid = FIRST_TID + step->thread,
		.private_kind = PRIVATE_WAKEUP,
	};
	struct error err;

	if (step->what == EXIT)
		bytes.task = (struct task_body){ .pid = record.pid, .tid = record.tid };
	if (step->has_waker) {
		bytes.wakeup =
			(typeof(bytes.wakeup)){ { FIRST_TID, .tid = FIRST_TID + step->subject },
						WAKEUP_BY_TARGET,
						.frame = SYSTEM_CALL + 1 };
		bytes.head.body_size = record.body_size = sizeof(bytes.wakeup);
		record.body = &bytes.wakeup;
	}
	if (step->what != WAKE) {
		bytes.head.header = headers[step->what];
		bytes.head.header.size = sizeof(bytes);
		record.private_kind = 0;
		record.event = observer->catalog.events.items[step->what == SPAN ? 2 : 0];
		record.body = &bytes.payload;
		record.body_size = sizeof(bytes.payload);
	}
	assert_int_equal(observer->sink->put(observer->sink, &record, &err), 0);
}

static void name_system_call(struct observer *observer)
{
	const struct {
		struct perf_event_header header;
		u64 address;
		u32 length;
		u16 type, flags;
		char name[16];
	} bytes = { { PERF_RECORD_KSYMBOL, 0, sizeof(bytes) },
		    SYSTEM_CALL,
		    64,
		    PERF_RECORD_KSYMBOL_TYPE_BPF,
		    0,
		    "do_syscall_64" };
	const struct record record = { .header = &bytes.header,
				       .tid = NO_TASK,
				       .body = &bytes.address };
	struct error err;

	assert_int_equal(observer->sink->put(observer->sink, &record, &err), 0);
}

static struct timeline *begin(struct observer *observer, const struct timeline_options *options)
{
	struct timeline *timeline;
	struct error err;

	*observer = (struct observer){ .view = { .sample = see_sample,
						 .slice = see_slice,
						 .loss = see_loss,
						 .flush = see_flush,
						 .finish = see_finish },
				       .in_order = true };
	make_catalog(&observer->catalog);
	timeline = timeline_create(&observer->catalog, options, &observer->view, &err);
	assert_non_null(timeline);
	observer->sink = timeline_sink(timeline);
	name_system_call(observer);
	return timeline;
}

static void finish(struct observer *observer)
{
	struct error err;

	assert_int_equal(observer->sink->finish(observer->sink, &err), 0);
}

/* With a seed, it flushes now and then, at times as late as a live run's can be. */
static struct timeline *play(struct observer *observer, const struct story *story,
			     const struct timeline_options *options, uint64_t *seed)
{
	struct timeline *timeline = begin(observer, options);
	struct error err;

	for (u32 tick = 0; tick < TICKS; tick++) {
		if (seed && !random_below(seed, 3))
			observer->sink->flush(observer->sink, time_of(tick) + NS_PER_SECOND, &err);
		send(observer, time_of(tick), &story->steps[tick]);
	}
	finish(observer);
	return timeline;
}

static void clean_up(struct observer *observer, struct timeline *timeline)
{
	timeline_free(timeline);
	catalog_free(&observer->catalog);
	out_free(&observer->log);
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
		assert_int_equal(step->start, time_of(tick));
		most_hops = MAX(most_hops, activity_hops(step->activity));
		for (; time_of(tick) < step->start + step->ns; tick++) {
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
		const u32 end = (span->end - time_of(0)) / TICK_NS, thread = span->tid - FIRST_TID;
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
		clean_up(&observer, timeline);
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
		clean_up(&replayed, first);
		clean_up(&live, second);
	}
}

static void send_at(struct observer *observer, u64 time, u32 thread, int what, u32 length)
{
	send(observer, time, &(struct move){ what, thread, thread, .length = length });
}

/* One span of a minute, amid as much again, on a thread that runs 3 ms and sleeps 1 ms by turns. */
static struct timeline *play_a_minute(struct observer *observer, u64 journal_size)
{
	static struct timeline_options options;
	struct timeline *timeline;

	options.spans = (struct span_options){
		.during = true, .off_cpu = true, .slowest = 1, .journal_size = journal_size
	};
	timeline = begin(observer, &options);
	for (u32 tick = 0; tick < 120000; tick += 4) {
		send_at(observer, time_of(tick), 0, ENTER, 0);
		send_at(observer, time_of(tick + 1), 0, SAMPLE, 0);
		send_at(observer, time_of(tick + 2), 0, SAMPLE, 0);
		send_at(observer, time_of(tick + 3), 0, LEAVE, 0);
	}
	send_at(observer, time_of(120000), 0, ENTER, 0);
	send_at(observer, time_of(120000), 0, SPAN, 60000);
	finish(observer);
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
		clean_up(&observer, timeline);
	}
}

static void a_beginning_that_had_to_be_forgotten_is_a_loss(void **unused)
{
	static struct observer observer;
	struct timeline *timeline = play_a_minute(&observer, 8 << 10);

	(void)unused;
	assert_int_equal(observer.outlasted, 1);
	assert_true(observer.samples < 30000);
	clean_up(&observer, timeline);
}

/* Threads of half a period each, and after every eight a period's work on the first thread. */
static void brief_threads_keep_their_time_and_show_where_it_goes(void **unused)
{
	const struct timeline_options options = { .spans = { .off_cpu = true } };
	static struct observer observer;
	struct timeline *timeline = begin(&observer, &options);
	uint64_t seed = 3;
	u64 now = time_of(0);

	(void)unused;
	for (u32 thread = 1; thread <= 2000; thread++) {
		const u64 until_sample = random_below(&seed, TICK_NS);

		send_at(&observer, now, thread, ENTER, 0);
		if (until_sample < TICK_NS / 2)
			send_at(&observer, now + until_sample, thread, SAMPLE, 0);
		send_at(&observer, now += TICK_NS / 2, thread, EXIT, 0);
		if (thread % 8)
			continue;
		send_at(&observer, now, 0, ENTER, 0);
		send_at(&observer, now += TICK_NS, 0, SAMPLE, 0);
		send_at(&observer, now, 0, LEAVE, 0);
	}
	finish(&observer);
	assert_int_equal(observer.first_thread_ran, 250 * TICK_NS);
	assert_int_equal(observer.time[THREAD_RUNNING], 1250 * TICK_NS);
	assert_in_range(observer.ran_without_stack, 0, 50 * TICK_NS);
	clean_up(&observer, timeline);
}

static void a_thread_that_is_woken_as_it_leaves_its_cpu_is_runnable(void **unused)
{
	const struct timeline_options options = { .spans = { .off_cpu = true } };
	static const int moves[] = { ENTER, WAKE, LEAVE, ENTER, LEAVE, ENTER };
	static struct observer observer;
	struct timeline *timeline = begin(&observer, &options);

	(void)unused;
	for (u32 tick = 0; tick < ARRAY_SIZE(moves); tick++)
		send_at(&observer, time_of(tick), 0, moves[tick], 0);
	finish(&observer);
	assert_int_equal(observer.time[THREAD_WAITING], TICK_NS);
	assert_int_equal(observer.time[THREAD_BLOCKED], TICK_NS);
	clean_up(&observer, timeline);
}

static void long_unsampled_time_stays_with_its_thread(void **unused)
{
	const struct timeline_options options = { .spans = { .during = true, .off_cpu = true } };
	static struct story story;
	static struct observer observer;
	struct timeline *timeline;

	(void)unused;
	for (u32 tick = 0; tick < TICKS; tick++)
		story.steps[tick] = (struct move){ .what = WAKE, .thread = 2 };
	story.steps[0] = (struct move){ .what = ENTER };
	story.steps[50] = (struct move){ .what = SPAN, .length = 50 };
	story.steps[51] = (struct move){ .what = SAMPLE, .thread = 1 };
	story.steps[52] = (struct move){ .what = SPAN, .thread = 1, .subject = 1, .length = 1 };
	timeline = play(&observer, &story, &options, NULL);
	assert_non_null(strstr(out_text(&observer.log), " 100 0 42000000\n"));
	assert_int_equal(observer.time[THREAD_RUNNING], 51 * TICK_NS);
	clean_up(&observer, timeline);
}

/* The waker runs for one tick in four, through far more entries than are read exactly. */
static void a_wait_that_is_too_costly_to_follow_is_estimated(void **unused)
{
	const struct timeline_options options = { .spans = { .off_cpu = true, .wakers = true } };
	static const int moves[] = { ENTER, PREEMPT };
	static struct observer observer;
	struct timeline *timeline = begin(&observer, &options);
	const u64 ticks = 1200000;

	(void)unused;
	send_at(&observer, time_of(0), 0, LEAVE, 0);
	for (u32 tick = 0; tick <= ticks; tick += tick % 4 ? 3 : 1)
		send_at(&observer, time_of(tick), 1, moves[tick % 4], 0);
	send(&observer, time_of(ticks), &(struct move){ WAKE, 0, 1, .has_waker = true });
	finish(&observer);
	assert_int_equal(observer.time[THREAD_BLOCKED], ticks * TICK_NS);
	assert_in_range(observer.waker_steps, 100, 1024);
	assert_in_range(observer.waker_ran, ticks * TICK_NS / 5, ticks * TICK_NS * 3 / 10);
	clean_up(&observer, timeline);
}

static void requests_that_no_thread_turns_to_are_forgotten(void **unused)
{
	const struct span_options options = { .during = true };
	struct join *join = NEW(struct join);

	(void)unused;
	join->options = &options;
	for (u64 id = 1; id < 100000; id++)
		requests_subject(join, id, time_of(0));
	assert_in_range(join->requests.count, 16384, 2 * 16384 + 1);
	join_free(join);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_inside_spans_is_shown_exactly_once),
		cmocka_unit_test(spans_longer_than_the_window_lose_nothing_live_or_replayed),
		cmocka_unit_test(a_full_journal_merges_its_entries_and_keeps_their_sums),
		cmocka_unit_test(a_beginning_that_had_to_be_forgotten_is_a_loss),
		cmocka_unit_test(brief_threads_keep_their_time_and_show_where_it_goes),
		cmocka_unit_test(a_thread_that_is_woken_as_it_leaves_its_cpu_is_runnable),
		cmocka_unit_test(long_unsampled_time_stays_with_its_thread),
		cmocka_unit_test(a_wait_that_is_too_costly_to_follow_is_estimated),
		cmocka_unit_test(requests_that_no_thread_turns_to_are_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
