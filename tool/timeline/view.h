/* What the timeline calls to show a stream. views/ has one for each value of --format. */
#pragma once

#include "timeline/ledger.h"
#include "timeline/moment.h"

struct slowest;

/* Large enough to make system calls rare, small enough to stay in the CPU's cache. */
#define VIEW_FLUSH_SIZE (256 << 10)

/* Any function but `flush` and `finish` may be NULL. */
struct view {
	/* A sample of any event: record->event->kind tells which. */
	void (*sample)(struct view *view, const struct moment *moment);

	/* Under --off-cpu. The moment's record has only a time, ids and the EVENT_SWITCH_OUT. */
	void (*slice)(struct view *view, const struct moment *moment,
		      const struct state_slice *slice);

	/* Any other kernel record: COMM, MMAP2, KSYMBOL, LOST and so on. */
	void (*sideband)(struct view *view, const struct moment *moment);

	void (*loss)(struct view *view, const struct moment *moment, const struct loss *loss);

	/* A PRIVATE_AGGREGATE record. */
	void (*aggregate)(struct view *view, const struct moment *moment);
	bool shows_previews; /* it adds no records up, so it may get an AGGREGATE_PREVIEW */

	/* Under --slowest, called before finish(). The view then gets no samples or slices. */
	void (*slowest)(struct view *view, const struct slowest *report);
	bool takes_samples_too; /* in spite of that */

	/* Before each flush, when no snapshot is half delivered. `now` is 0 in a replay. */
	int (*refresh)(struct view *view, const struct ledger *ledger, u64 now, struct error *err);

	/* Writes what is buffered. A closed pipe is the error EPIPE. */
	int (*flush)(struct view *view, struct error *err);
	int (*finish)(struct view *view, const struct ledger *ledger, struct error *err);
	void (*free)(struct view *view);

	/* make_room() empties `buffer` when it reaches VIEW_FLUSH_SIZE. Both may be NULL. */
	const struct out *buffer;
	int (*make_room)(struct view *view, struct error *err);
};

static inline int view_flush_if_large(struct view *view, struct error *err)
{
	if (view->buffer && view->buffer->size >= VIEW_FLUSH_SIZE)
		return view->make_room(view, err);
	return 0;
}
