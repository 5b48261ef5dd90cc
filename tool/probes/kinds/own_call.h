/* The programs that the tool runs itself, on the calling thread: BEGIN(), END() and EVERY(). */
#pragma once

#include "script/script.h"

int probes_run_begin(struct script *script, struct error *err);
int probes_run_end(struct script *script, struct error *err);

/* Runs the periodic programs that are due at `now`, and lowers *next to when the next one is. */
int probes_run_periodic(struct script *script, u64 now, u64 *next, struct error *err);
