/* Stacks added up over a whole stream: what the folded and flamegraph views have in common. */
#pragma once

#include "views/aggregates/unit.h"
#include "views/profile/counter.h"

struct level {
	const char *name; /* not escaped */
	size_t size;
	enum level_kind kind;
};

/* One stack. Read its levels, from the root, with path_next(). */
struct path {
	const char *at, *end;
	u64 weight;
};

#define KNOWN_FRAME_BITS 13

struct known_frame {
	u64 serial;
	u32 level;
};

struct unnamed_level {
	const struct interned *level; /* NULL if no stack has it */
};

struct stack_weight {
	struct interned *stack;
	u64 weight;
};

#define PENDING_STACKS_MAX 32

/* A stack that is yet to be looked up. */
struct pending_stack {
	u32 start, size; /* in profile.pending_keys */
	u64 hash, weight;
};

struct profile {
	struct counter counter;
	struct intern levels; /* each a name, a NUL, and a byte for its kind */
	struct intern stacks; /* each the indexes of its levels, from the root */
	struct intern sums;   /* the origins whose weights are sums of values, and no counts */
	struct out name;
	u32_list key;
	struct pending_stack pending[PENDING_STACKS_MAX];
	u32 pending_count;
	struct out pending_keys;
	const struct interned *last_origin, *last_comm;
	struct known_frame known_frames[1 << KNOWN_FRAME_BITS];

	/* JIT frames that may get their names at the end, by their `unnamed` number less 1. */
	VEC(struct unnamed_level) unnamed;

	/* From cumulative aggregates: each snapshot replaces these, so they are added last. */
	VEC(struct stack_weight) totals;

	/* After profile_sort(). */
	const char *origin; /* of all paths; if NULL, each starts with its own */
	VEC(struct path) paths;
	struct out path_texts;
};

static inline struct profile *profile_of(struct view *view)
{
	return container_of(view, struct profile, counter.output.view);
}

/* For PROFILE_VIEW(). */
int profile_start(struct output *output, struct error *err);
void profile_release(struct output *output);

#define PROFILE_VIEW(its_name, its_finish, document)                         \
	{                                                                    \
		.name = (its_name), .size = sizeof(struct profile),          \
		.view = COUNTER_VIEW(its_finish), .is_document = (document), \
		.traits = { .only_totals = true }, .start = profile_start,   \
		.release = profile_release,                                  \
	}

/* Fills profile->paths, so that those with the same first levels are together. */
void profile_sort(struct profile *profile);

/* For qsort(), of anything that starts with a path. */
int compare_paths(const void *left, const void *right);

/* Returns false after the leaf. */
bool path_next(struct path *path, struct level *level);

/* What the weights of one origin measure. With no `unit` they count things. */
struct weight_unit {
	const struct unit *unit;
	const char *thing; /* "sample", "event", or NULL for a plain number */
};

struct weight_unit profile_unit(const struct profile *profile, const char *origin);
void out_weight(struct out *out, struct weight_unit unit, double weight);
