/*
 * A stage that adds snapshots up again. The flight recorder reads the maps often, so that a dump
 * has the aggregates of its own time. A reader gets their sum at each PRIVATE_INTERVAL_END and at
 * the end of the stream, just as if the maps had been read only then.
 */
#pragma once

#include "records/stream/record.h"

struct sums;

/* Both must outlive it. */
struct sums *sums_create(const struct catalog *catalog, struct record_sink *next);
struct record_sink *sums_sink(struct sums *sums);
void sums_free(struct sums *sums);
