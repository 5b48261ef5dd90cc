/* The last stage: applies each record to the state and the ledger, and shows it to a view. */
#pragma once

#include "timeline/ledger.h"
#include "timeline/spans/join.h"

/* Large enough to make system calls rare, small enough to stay in the CPU's cache. */
#define VIEW_FLUSH_SIZE (256 << 10)

/* What a view does with the stream. Any but `flush` and `finish` may be NULL. */
struct view {
	/* A sample of any event: record->event->kind tells which. */
	void (*sample)(struct view *view, const struct moment *moment);

	/* Under --off-cpu. The moment's record has only its time, its ids and the EVENT_SWITCH_OUT.
	 */
	void (*slice)(struct view *view, const struct moment *moment,
		      const struct state_slice *slice);

	/* A record of the kernel's, of any other type: COMM, MMAP2, KSYMBOL, LOST and so on. */
	void (*sideband)(struct view *view, const struct moment *moment);

	void (*loss)(struct view *view, const struct moment *moment, const struct loss *loss);

	/* A PRIVATE_AGGREGATE record. */
	void (*aggregate)(struct view *view, const struct moment *moment);

	/* Just before finish(). A view that has this gets it in place of samples and slices. */
	void (*slowest)(struct view *view, const struct slowest *report);

	/* Writes what is buffered. A closed pipe is the error EPIPE. */
	int (*flush)(struct view *view, struct error *err);
	int (*finish)(struct view *view, const struct ledger *ledger, struct error *err);
	void (*free)(struct view *view);

	/* Whenever `buffer` has grown large, make_room() starts to write it. Both may be NULL. */
	const struct out *buffer;
	int (*make_room)(struct view *view, struct error *err);
};

static inline int view_flush_if_large(struct view *view, struct error *err)
{
	return view->buffer && view->buffer->size >= VIEW_FLUSH_SIZE ? view->make_room(view, err) :
								       0;
}

/* Which records reach the view. The state follows them all. */
struct timeline_filter {
	string_list comms;
	u32_list pids, tids, cpus;
	u64 from_time, until_time; /* inclusive; until_time 0 for no end */
};

struct timeline_options {
	struct span_options spans;
	struct machine_options machine;
	struct timeline_filter filter;
};

struct timeline;

/* The first three must outlive the timeline. With no view, it only keeps the ledger. */
struct timeline *timeline_create(const struct catalog *catalog,
				 const struct timeline_options *options, struct view *view,
				 struct error *err);
struct record_sink *timeline_sink(struct timeline *timeline);
const struct ledger *timeline_ledger(const struct timeline *timeline);
const struct slowest *timeline_slowest(const struct timeline *timeline); /* or NULL */
void timeline_free(struct timeline *timeline);
