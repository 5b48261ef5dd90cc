/*
 * The numbers of two recordings, each added up over its whole length: those of every aggregate and
 * key, the lengths of the spans, and how many there were of each other event.
 */
#pragma once

#include "base/containers/intern.h"
#include "views/aggregates/text.h"
#include "views/output.h"

enum side {
	BEFORE,
	AFTER,
	SIDES
};

typedef VEC(struct aggregate_cell) cell_list; /* in ascending order */

struct series {
	const char *key; /* as text; NULL for all keys together */
	cell_list cells[SIDES];
	u128 size; /* for sorting */
};

/* An aggregate or an event. */
struct figure {
	const char *name;
	const struct unit *unit;
	enum aggregate_kind kind;
	bool is_event;
	bool is_in[SIDES];
	struct aggregate_head heads[SIDES];
	struct series all;
	struct intern keys;
	VEC(struct series) of_keys; /* none if the keys are stacks */
};

/* All zeroes is an empty set. */
struct figures {
	struct intern names;
	VEC(struct figure) all;
	struct out text;
};

/* So that an event that never came has a count of 0. */
void figures_add_catalog(struct figures *figures, enum side side, const struct catalog *catalog);
void figures_add_aggregate(struct figures *figures, enum side side, const struct catalog *catalog,
			   const struct moment *moment);
void figures_add_event(struct figures *figures, enum side side, const struct record *record);

/* Puts each figure's largest keys first. Nothing can be added after it. */
void figures_sort(struct figures *figures);
void figures_free(struct figures *figures);

struct distribution series_distribution(const struct figure *figure, const struct series *series,
					enum side side);

/* One of the numbers that are compared. */
struct statistic {
	const char *name;
	enum {
		STATISTIC_COUNT,
		STATISTIC_SUM,
		STATISTIC_MEAN,
		STATISTIC_MIN,
		STATISTIC_MAX,
		STATISTIC_PERCENTILE,
	} kind;
	u32 per_mille;
};

/* Those that the figure has. One with no name ends the list. */
const struct statistic *figure_statistics(const struct figure *figure);

/* False if that side has no such number. A mean is cut to a whole number. */
bool statistic_of(const struct statistic *statistic, const struct figure *figure,
		  const struct series *series, enum side side, s128 *value);
