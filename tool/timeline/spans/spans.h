/*
 * Spans whose record is in the look-ahead window. They open in order of start time, and close in
 * order of arrival.
 */
#pragma once

#include "base/containers/heap.h"
#include "base/containers/intern.h"
#include "timeline/spans/path/span_notes.h"

struct span {
	struct span *next;
	u64 start, duration;
	u32 subject_tid;
	u32 scope_id;	    /* the thread or the CPU whose samples it takes; or 0 for all */
	u32 first_scope_id; /* as it began: an exec may change a thread's id */
	u64 request;	    /* its subject, in place of all those; or 0 */
	bool about_sender;
	bool outlasted;	   /* it began before the window, so its first part is in a journal */
	bool is_cut_short; /* and that has forgotten its beginning */

	/* While it is open. */
	struct subject *subject;
	u32 open_index;		  /* among those of its scope */
	u64 spent[THREAD_STATES]; /* its thread's totals at the start */
	bool tallied;		  /* it may turn out to be among the slowest */
	struct intern tally;	  /* see timeline/spans/slowest.h */
	struct span_note *note;	  /* or NULL until it is needed */
};

/* All zeroes is an empty one. */
struct spans {
	struct span *oldest, *newest, *unused;
	min_heap unopened; /* by start */
};

void spans_add(struct spans *spans, const struct span *span);

/* Takes the unopened span that starts first, if it starts by `time`; else NULL. */
struct span *spans_next_to_open(struct spans *spans, u64 time);

struct span_note *span_note_of(struct span *span);

/* The oldest must have been opened. */
void spans_remove_oldest(struct spans *spans);

void spans_free(struct spans *spans);
