/* A profile as pprof sees it: stacks with labels, and what each adds to the profile's measures. */
#pragma once

#include "views/profile/spots.h"

/* Text is an id of the spots', here and below. */
struct measure {
	u32 name, unit;
};

struct label_value {
	u32 key, text; /* no text: it is a number */
	s64 number;
};

/* No stack adds to more than this many measures. */
#define TALLY_VALUES 2

/* The bytes of an entry of tallies.stacks: this, then the ids of its spots from the root. */
struct stack_head {
	u32 measures[TALLY_VALUES]; /* from 1; 0 for none */
	u32 labels;		    /* an index in tallies.labels */
};

struct tally {
	s64 values[TALLY_VALUES];
};

struct tallies {
	struct spots spots;
	VEC(struct measure) measures;
	struct intern labels; /* each an array of struct label_value */
	struct intern stacks;
	VEC(struct tally) values; /* one for each stack */

	u32 main_measure; /* from 1 */
	u64 period;	  /* how much of that one sample stands for, or 0 */
	u64 start_unix_ns, duration_ns;
	u32_list comments;
};

/* The index of the entry of tallies.stacks that has these bytes. It is added if it is new. */
u32 tallies_stack(struct tallies *tallies, const void *key, size_t size);

void tallies_add(struct tallies *tallies, u32 stack, const struct tally *tally);

/* Appends a gzipped profile.proto. */
void tallies_encode(struct tallies *tallies, struct out *out);

void tallies_free(struct tallies *tallies);
