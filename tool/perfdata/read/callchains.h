/*
 * Makes plain call chains of those that perf's recordings hold in two pieces:
 *  - under `--call-graph fp,defer`, the user part follows in a record of its own, when the thread
 *    leaves the kernel. As in perf, the sample waits for it;
 *  - under `--call-graph lbr`, the user part is the sample's branch stack.
 */
#pragma once

#include "base/containers/out.h"
#include "records/stream/record.h"

/* All zeroes is a new one. */
struct callchains {
	struct table waiting; /* by thread */
	size_t waiting_size;
	u64 arrived;

	struct out ready; /* whole samples */
	size_t handed_on;
	VEC(u64) chain;
};

static inline bool chain_is_deferred(const struct record *sample)
{
	return sample->callchain_depth >= 2 &&
	       sample->callchain[sample->callchain_depth - 2] == CONTEXT_USER_DEFERRED;
}

static inline bool chain_is_in_branches(const struct record *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;

	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK && sample->callchain_depth &&
	       attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

/* Takes such a sample, or a RECORD_CALLCHAIN_DEFERRED. */
void callchains_take(struct callchains *chains, const struct record *record);

/* Gives up waiting. Returns whether any sample was. */
bool callchains_release(struct callchains *chains);

/* The next sample that is ready, or NULL. Valid until the next call of any of these. */
const struct perf_event_header *callchains_next(struct callchains *chains);

void callchains_free(struct callchains *chains);
