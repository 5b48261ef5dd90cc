/*
 * Labels what a thread did inside a span. A span is known only at its end, so stacks are first
 * tallied without the label, and then moved. The totals stay as they are.
 */
#pragma once

#include "base/containers/table.h"
#include "views/pprof/tallies.h"

/* What has gone into the tallies: a sample, with `from` equal to `until`, or a slice. */
struct tallied {
	u64 from, until;
	u32 stack;
	struct tally tally;
};

/* All zeroes is an empty one. */
struct span_labels {
	struct table threads;
	size_t kept;
	u64 forgotten_until;
	bool is_incomplete; /* a span began before that */
	struct out scratch;
};

/* Both come in the order of their ends. Of spans that nest, the innermost gives the label. */
void span_labels_keep(struct span_labels *labels, struct tallies *tallies, u32 tid,
		      struct tallied tallied);
void span_labels_apply(struct span_labels *labels, struct tallies *tallies, u32 tid,
		       const char *name, u64 start, u64 end);

void span_labels_free(struct span_labels *labels);
