/* The parts of a join, shared by the files that make it up. */
#pragma once

#include "timeline/spans/join_events.h"
#include "timeline/spans/slowest.h"
#include "timeline/spans/threads/subject.h"
#include "timeline/spans/threads/execs.h"
#include "timeline/spans/threads/wakers.h"
#include "timeline/spans/user.h"

/* How many exited threads are remembered, and how many known only from a span. */
#define SUBJECTS_KEPT 4096

/* Running time that one sample may stand for, in sampling periods. The rest is unsampled. */
#define PERIODS_PER_SAMPLE_MAX 8

struct join {
	const struct span_options *options;
	struct join_user *user;
	struct join_events events;
	bool timed; /* the states of threads are followed */
	struct machine *machine;
	u64 now;

	struct spans spans;
	struct slowest slowest;
	struct functions functions;

	struct table subjects;
	u32 exited[SUBJECTS_KEPT]; /* tids, in a ring */
	u64 exits;
	struct execs execs, execs_ahead; /* as of the window's two ends */
	struct first_samples first_samples;
	struct journals journals;
	struct wakers wakers;

	/* For follow_wait(), whose stacks need not last. */
	struct functions wait_functions;
	u64 waits_followed, entries_followed;

	struct table requests; /* subjects, by id */
	u64 handovers;
};

/* Whether the entry is of the samples that divide running time among stacks. */
static inline bool join_divides_time(const struct join *join, const struct journal_entry *entry)
{
	return entry->samples &&
	       dictionary_source(join->journals.dictionary, entry->source)->event ==
		       join->events.sampled;
}
