/* What spans can be about: a thread, a CPU or the whole machine. Only a thread has a state. */
#pragma once

#include "timeline/spans/spans.h"

struct subject {
	VEC(struct span *) open;

	u32 pid, tid, cpu;
	char comm[16]; /* empty until a record of the thread is seen */
	enum thread_state state;
	bool exited;
	u64 since; /* the time is counted up to here */

	/* Time inside spans, by state: the total, and the part that has not been shown yet. */
	u64 spent[THREAD_STATES];
	u64 owed[THREAD_STATES];

	/* Where it left its CPU, resolved at that time. */
	VEC(struct frame) frames;
	struct out frame_names;
};

struct subject *subject_create(u32 tid, u64 time);
void subject_free(void *pointer);

void subject_open(struct subject *subject, struct span *span);
void subject_close(struct subject *subject, struct span *span);

/* Takes the ids and the name from a record of the thread. */
void subject_identify(struct subject *subject, const struct moment *moment);

void subject_keep_stack(struct subject *subject, struct stack stack);
