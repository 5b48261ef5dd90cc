/* Feeds a timeline the records of made-up threads, and adds up what its view is shown. */
#pragma once

#include "timeline/spans/join.h"
#include "timeline/timeline.h"

#define FIRST_TID 100
#define TICKS 1500
#define TICK_NS NS_PER_MS

/* One record. Threads count from 0, and a span's length is in ticks. */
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

u64 time_of_tick(u32 tick);

struct timeline *observer_start(struct observer *observer, const struct timeline_options *options);
void observer_send(struct observer *observer, u64 time, const struct move *step);

/* A move of a thread that concerns no other. */
void observer_send_at(struct observer *observer, u64 time, u32 thread, int what, u32 length);

void observer_finish(struct observer *observer);
void observer_free(struct observer *observer, struct timeline *timeline);
