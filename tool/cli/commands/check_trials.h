/* The features that `check` tries. Nothing is observed: a trial attaches at most an empty program.
 */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

struct trial {
	const char *name;
	/* Returns 0 and may describe what it found, or says what is missing and how to get it. */
	int (*run)(struct out *found, struct error *err);
	enum {
		TRIAL_PRIVILEGED = 1, /* pointless without the right to trace */
		TRIAL_ESSENTIAL = 2,  /* no script runs without it */
	} flags;
};

extern const struct trial machine_trials[], probe_trials[]; /* each ends in a row of zeroes */
