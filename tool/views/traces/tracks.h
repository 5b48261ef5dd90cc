/*
 * Lays a stream out on a track for each thread: what the trace and perfetto views have in common.
 * Each gives the functions that write its format.
 */
#pragma once

#include "views/output.h"

struct extent {
	u64 start, end;
};

/* A thread's row in the viewer. It is the first member of a format's own struct. */
struct track {
	u32 pid, tid;
	char comm[COMM_SIZE];
	bool is_announced;	   /* else the thread may have had a track before, and exited */
	VEC(struct extent) slices; /* the latest outermost ones, the oldest first */
};

/* Something that happened to no thread in particular. */
struct mark {
	const char *category, *name;
	u64 time;
	const char *details; /* a JSON object */
	bool is_loss;
};

struct tracks;

struct track_ops {
	size_t track_size;

	/* The thread has a new name. `process` may be NULL. */
	void (*name)(struct tracks *tracks, struct track *track, const char *process);
	void (*sample)(struct tracks *tracks, struct track *track, const struct moment *moment);
	void (*event)(struct tracks *tracks, struct track *track, const struct moment *moment);
	void (*span)(struct tracks *tracks, struct track *track, const struct moment *moment,
		     struct extent extent);

	/* A slice of time off the CPU. */
	void (*state)(struct tracks *tracks, struct track *track, const struct moment *moment,
		      const struct state_slice *slice);

	/* The two ends of arrow number tracks->arrows, in turn. */
	void (*arrow)(struct tracks *tracks, struct track *track, u64 time, bool is_waker);
	void (*mark)(struct tracks *tracks, const struct mark *mark);

	/* The track is about to be freed. May be NULL. */
	void (*forget)(struct tracks *tracks, struct track *track);
};

/* The first member of such a view. */
struct tracks {
	struct output output;
	const struct track_ops *ops;
	struct table by_tid;
	u64 now; /* the latest time of anything on them */
	u64 arrows;
	struct out name, details;
};

static inline struct tracks *tracks_of(struct view *view)
{
	return container_of(view, struct tracks, output.view);
}

/* For struct view. */
void tracks_sample(struct view *view, const struct moment *moment);
void tracks_slice(struct view *view, const struct moment *moment, const struct state_slice *slice);
void tracks_sideband(struct view *view, const struct moment *moment);
void tracks_loss(struct view *view, const struct moment *moment, const struct loss *loss);
void tracks_aggregate(struct view *view, const struct moment *moment);

#define TRACKS_TRAITS                                                                    \
	{                                                                                \
		.records = SHOW_BPF | SHOW_LOST, .keys = true, .times = TIMES_EVERYWHERE \
	}

void tracks_release(struct tracks *tracks);

/*
 * Viewers need a track's slices to nest. Takes the slice unless it would cross an earlier one, or
 * start with one where the format cannot tell which is the outer. They come in order of their ends.
 */
bool track_nest(struct track *track, struct extent slice, bool may_share_start);

static inline const char *arrow_end_name(bool is_waker)
{
	return is_waker ? "wakes" : "woken";
}
