#include "observer.h"

#include "unit.h"

#include "base/alloc.h"
#include "records/stream/private.h"

#define SYSTEM_CALL 0xffffffffc0000000

struct span_payload {
	u64 duration;
	u32 subject;
};

u64 time_of_tick(u32 tick)
{
	return 10 * NS_PER_SECOND + tick * TICK_NS;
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
	const u64 tick = (moment->record->time - time_of_tick(0)) / TICK_NS;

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

void observer_send(struct observer *observer, u64 time, const struct move *step)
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
				u32 flags, address_space;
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

void observer_send_at(struct observer *observer, u64 time, u32 thread, int what, u32 length)
{
	observer_send(observer, time, &(struct move){ what, thread, thread, .length = length });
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

struct timeline *observer_start(struct observer *observer, const struct timeline_options *options)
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

void observer_finish(struct observer *observer)
{
	struct error err;

	assert_int_equal(observer->sink->finish(observer->sink, &err), 0);
}

void observer_free(struct observer *observer, struct timeline *timeline)
{
	timeline_free(timeline);
	catalog_free(&observer->catalog);
	out_free(&observer->log);
}
