/* A stream's aggregates and its ledger as Prometheus metrics, cumulative since the start. */
#pragma once

#include "timeline/view.h"
#include "views/options.h"
#include "views/prometheus/exposition.h"

struct metrics;

/* Both arguments must outlive it. */
struct metrics *metrics_create(const struct catalog *catalog, const struct view_options *options);
void metrics_free(struct metrics *metrics);

/* Takes a PRIVATE_AGGREGATE record. */
void metrics_add(struct metrics *metrics, const struct moment *moment);

/* Whether a live run should show them anew. If so, the next time counts from `now`. */
bool metrics_are_due(struct metrics *metrics, u64 now);

/* A copy, which the caller frees. `source` is a label for every series, or NULL. */
struct exposition *metrics_expose(const struct metrics *metrics, const struct ledger *ledger,
				  const char *source);
