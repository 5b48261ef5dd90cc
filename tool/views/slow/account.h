/* Critical paths added up into a tree, in which each row's time is that of the rows under it. */
#pragma once

#include "timeline/spans/path/path.h"
#include "views/slow/place.h"

/*
 * A row is an activity or, under one that was blocked, a thread that ended such waits. Running time
 * is summed by function, waits for a CPU by their cause, and other waits by their stack.
 */
struct account_row {
	const struct activity *example; /* for a waker, one that it woke */
	bool is_waker;
	const struct span_note *span; /* that the waker was in, or NULL */
	bool has_many_tasks;	      /* they share a name with the example's cause.task */
	struct place place;	      /* what the activities have in common */
	u64 ns, quick_ns;
	VEC(struct account_row *) rows; /* by ns after account_sort(), the greatest first */
};

/* All zeroes is an empty one. */
struct account {
	struct account_row top;
	struct intern keys;
	VEC(struct account_row *) all; /* by the index of their keys */
	struct out key;

	/* Of the path that is being added. */
	u64 path_ns;
	struct intern span_times; /* by the address of a waker's span */
};

/* The paths must outlive the account, and have their stacks from one struct functions. */
void account_add(struct account *account, const struct critical_path *path, bool is_quick);
void account_sort(struct account *account);
void account_free(struct account *account);
