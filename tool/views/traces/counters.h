/* Aggregates as Perfetto's counters: a graph over the intervals for each number of each key. */
#pragma once

#include "base/containers/intern.h"
#include "views/output.h"
#include "views/traces/packets.h"

#define COUNTERS_MAX 4096

struct graph {
	u64 track;
	u64 until; /* its last value holds up to here; 0 if for good */
};

/* All zeroes is an empty set. */
struct counters {
	struct intern names;
	VEC(struct graph) graphs; /* one for each of those */
	struct out name;
};

/* Takes a PRIVATE_AGGREGATE record. */
void counters_add(struct counters *counters, struct packets *packets, const struct output *output,
		  const struct moment *moment);

/* Ends each graph with its last interval. */
void counters_finish(struct counters *counters, struct packets *packets);

void counters_free(struct counters *counters);
