/* What two recordings came to, and the formats that show it. */
#pragma once

#include "views/diff/shares.h"

struct compared_run {
	const char *name;
	u64 first_time, last_time;
	struct out summary; /* its first line only */
	struct out gaps;    /* what it lost, or nothing */
};

struct comparison {
	struct compared_run runs[SIDES]; /* their texts are not escaped */
	struct figures figures;
	struct shares shares;
};

int comparison_text(struct comparison *comparison, struct output *output, struct error *err);
int comparison_json(struct comparison *comparison, struct output *output, struct error *err);
int comparison_folded(struct comparison *comparison, struct output *output, struct error *err);
int comparison_flamegraph(struct comparison *comparison, struct output *output, struct error *err);
