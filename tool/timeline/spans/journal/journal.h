/*
 * What a subject did before the window, for spans that turn out to have begun back then. All the
 * journals share one budget. When that runs out, entries that are close in time, compared with
 * their age, become a group in which equal ones are added up. If that is not enough, the longest
 * journals lose their oldest entries.
 */
#pragma once

#include "timeline/spans/journal/dictionary.h"

/* A group lasts at most its age divided by this. */
#define JOURNAL_PRECISION 64

/* A slice, or samples. The entries of a group have the same times, and its slices come first. */
struct journal_entry {
	u64 from, until;
	u64 amount;  /* of a slice, nanoseconds; of samples, the sum of their periods */
	u32 samples; /* 0 for a slice */
	u32 stack, waker_stack, source; /* in the dictionary */
	u16 cpu;
	u8 state;
	bool shown; /* a span has covered it */
};

/* Else it is the sum of several, somewhere in its group's time. */
static inline bool journal_slice_is_exact(const struct journal_entry *slice)
{
	return slice->amount == slice->until - slice->from;
}

struct journal {
	VEC(struct journal_entry) entries; /* by `until` */
	u64 forgotten_until;
	size_t index; /* in journals.all */
};

/* Set `budget`; the rest starts as zeroes. */
struct journals {
	size_t budget; /* in bytes */
	VEC(struct journal *) all;
	struct dictionary *dictionary;
	size_t capacity; /* for entries, of all together */
};

struct journal *journal_create(struct journals *journals);
void journal_free(struct journals *journals, struct journal *journal); /* which may be NULL */

/* The entry's numbers must be the last that were added to the dictionary: this may replace it. */
void journal_add(struct journals *journals, struct journal *journal,
		 const struct journal_entry *entry);

/* The index of the first entry that ends at or after `time`. */
size_t journal_find(const struct journal *journal, u64 time);

/* Returns the index of the first entry from `time` on. Those that straddle it are cut in two. */
size_t journal_cut(struct journals *journals, struct journal *journal, u64 time);

/* The index just past the entries that end together with this one. */
size_t journal_group_end(const struct journal *journal, size_t index);

/* After all the journals. */
void journals_free(struct journals *journals);
