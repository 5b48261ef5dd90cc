/* The stacks of two profiles, matched by their names, and each function's share of both. */
#pragma once

#include "views/diff/figures.h"
#include "views/profile/profile.h"

struct matched_stack {
	struct path path; /* without a weight */
	double weights[SIDES];
};

/* A function's weight: in itself, and with all that it calls. */
enum reach {
	IN_ITSELF,
	WITH_CALLEES,
	REACHES
};

struct function_share {
	struct level level;
	double weights[REACHES][SIDES];
	u64 stacks; /* a hash of the set of those that have it */
	u32 depth;  /* the least, from the root */
	size_t last_stack;
	double rank;
};

/* All zeroes compares nothing. */
struct shares {
	const char *origin; /* the event or aggregate; empty for time, and for a mix of events */
	struct weight_unit unit;
	bool is_sampled; /* so chance alone moves shares */
	double totals[SIDES];
	VEC(struct matched_stack) stacks; /* sorted */
	VEC(struct function_share) functions;
	struct intern paths, levels;
};

/* The profiles must be sorted, and outlive the shares. `origin` may be NULL. */
int shares_compare(struct shares *shares, const struct profile *const profiles[SIDES],
		   const char *origin, struct error *err);

/* In percent. */
static inline double share_of(const struct shares *shares, const double weights[SIDES],
			      enum side side)
{
	return 100 * weights[side] / shares->totals[side];
}

/* In points of a percent. */
static inline double share_change(const struct shares *shares, const double weights[SIDES])
{
	return share_of(shares, weights, AFTER) - share_of(shares, weights, BEFORE);
}

/* Whether two samplings of the same run could well differ as much. */
bool share_change_is_noise(const struct shares *shares, const double weights[SIDES]);

/* Those that moved most come first. Of functions that are in the same stacks, the outermost. */
void shares_sort_functions(struct shares *shares, enum reach reach);

void shares_free(struct shares *shares);
