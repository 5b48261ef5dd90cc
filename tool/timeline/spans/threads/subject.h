/* What spans can be about: a thread or a request, which have a state; a CPU; or the machine. */
#pragma once

#include "timeline/spans/journal/journal.h"
#include "timeline/spans/spans.h"

/* Under --wakers, a wait that a timer ended. The next may show that it only interrupted it. */
struct held_wait {
	u64 until, ns;
	struct kept_stack stack;
};

struct subject {
	VEC(struct span *) open;

	u32 pid, tid, cpu;
	u32 former_tid;		     /* before an exec gave it the main thread's; or 0 */
	char comm[THREAD_NAME_SIZE]; /* empty until a record of the thread is seen */
	enum thread_state state;
	bool has_records; /* else only spans have named it */
	bool was_sampled; /* one of its samples has had a weight */
	bool is_newborn;  /* a followed thread made it at `since` */
	bool woken_early; /* before it had left its CPU */
	bool has_woken;	  /* another thread, since its own last wake-up */
	bool exited;
	u64 since; /* the time is counted up to here */

	/* Time inside spans, by state: the total, and the part that has not been shown yet. */
	u64 spent[THREAD_STATES];
	u64 owed[THREAD_STATES];

	struct kept_stack left_at; /* where it left its CPU */
	struct wait_cause cause;   /* of its present state, once that is known */
	struct kept_stack waker_stack;
	struct wait_cause maker; /* the thread that forked it, if that is known */
	struct journal *journal; /* or NULL */
	struct span_notes notes;
	VEC(struct held_wait) held_waits;

	bool is_request;
	struct subject *partner; /* a thread's request, or a request's thread; or NULL */
	u64 last_handover;
};

struct subject *subject_create(u32 tid, u64 time);
void subject_free(struct subject *subject, struct journals *journals);

void subject_open(struct subject *subject, struct span *span);
void subject_close(struct subject *subject, struct span *span);

/* Takes the ids and the name from a record of the thread. */
void subject_identify(struct subject *subject, const struct moment *moment);
