/* Stacks added up over a whole stream: what the folded and flamegraph views have in common. */
#pragma once

#include "base/containers/intern.h"
#include "views/output.h"

/* What a level of a stack stands for. The first three are those of enum frame_kind. */
enum level_kind {
	LEVEL_USER = FRAME_USER,
	LEVEL_KERNEL = FRAME_KERNEL,
	LEVEL_BPF = FRAME_BPF,
	LEVEL_TASK,  /* or the event or aggregate, where there are several */
	LEVEL_STATE, /* plus an enum thread_state: the leaf of a slice */
};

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

enum profile_source {
	SOURCE_UNDECIDED,
	SOURCE_TIME, /* weights are nanoseconds */
	SOURCE_SAMPLES,
	SOURCE_AGGREGATES,
	SOURCE_TRACEPOINTS,
	SOURCE_SCRIPT_EVENTS,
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

struct profile {
	struct output output;
	enum profile_source source;
	struct intern levels;	/* each a name, a NUL, and a byte for its kind */
	struct intern stacks;	/* each the indexes of its levels, from the root */
	struct intern left_out; /* the names of aggregates */
	struct out name;
	u32_list key;
	const struct interned *last_origin, *last_comm;
	struct known_frame known_frames[1 << KNOWN_FRAME_BITS];

	/* JIT frames that may get their names at the end, by their `unnamed` number less 1. */
	VEC(struct unnamed_level) unnamed;
	struct machine *machine;

	/* From cumulative aggregates: each snapshot replaces these, so they are added last. */
	VEC(struct stack_weight) totals;
	u64 totals_time;

	/* After profile_sort(). */
	VEC(struct path) paths;
	struct out path_texts;
};

static inline struct profile *profile_of(struct view *view)
{
	return container_of(view, struct profile, output.view);
}

/* For PROFILE_VIEW(). */
void profile_sample(struct view *view, const struct moment *moment);
void profile_slice(struct view *view, const struct moment *moment, const struct state_slice *slice);
void profile_aggregate(struct view *view, const struct moment *moment);
int profile_start(struct output *output, struct error *err);
void profile_release(struct output *output);

#define PROFILE_VIEW(its_name, its_finish, document)                                           \
	{                                                                                      \
		.name = (its_name), .size = sizeof(struct profile),                            \
		.view = { .sample = profile_sample,                                            \
			  .slice = profile_slice,                                              \
			  .aggregate = profile_aggregate,                                      \
			  .finish = (its_finish) },                                            \
		.is_document = (document), .start = profile_start, .release = profile_release, \
	}

/* Fills profile->paths, so that those with the same first levels are together. */
void profile_sort(struct profile *profile);

/* Returns false after the leaf. */
bool path_next(struct path *path, struct level *level);
