/* Near matches for a misspelt name: offer every candidate, then ask for the hint. */
#pragma once

#include "base/error.h"

#define SUGGESTIONS 3

struct suggestions {
	const char *typed; /* set this; the rest starts as zero */
	u32 count;
	struct suggestion {
		char name[128];
		u32 distance;
	} best[SUGGESTIONS];
};

void suggest_offer(struct suggestions *suggestions, const char *candidate);

/* The same, and returns whether the candidate is an exact match. */
bool suggest_match(struct suggestions *suggestions, const char *candidate);

/* Adds "did you mean a or b?" to the error's hint if any candidate was close. Returns -1. */
int suggest_hint(const struct suggestions *suggestions, struct error *err);
