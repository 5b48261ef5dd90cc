/* What the tool runs itself, on the calling thread: BEGIN(), END(), EVERY() and iterators. */
#pragma once

#include "script/script.h"

int probes_run_begin(struct script *script, struct error *err);
int probes_run_end(struct script *script, struct error *err);

/* Runs the periodic programs that are due at `now`, and lowers *next to when the next one is. */
int probes_run_periodic(struct script *script, u64 now, u64 *next, struct error *err);

/* Runs the script's iterators a little further. Returns 1 if there is more to come, 0 or -1. */
int iterators_advance(const struct script *script, struct error *err);

/* Whether the script has only iterators, and all have finished. */
bool iterators_were_all(const struct script *script);
