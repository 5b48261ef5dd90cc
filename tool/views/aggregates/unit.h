/* The unit of an aggregate's values, which the end of its name gives. */
#pragma once

#include "base/containers/out.h"

struct unit {
	const char *ending, *symbol;
	const char *name;			   /* as a word, in the plural */
	u64 scale;				   /* in nanoseconds or bytes */
	void (*print)(struct out *out, u64 value); /* takes those; NULL for a plain number */
};

const struct unit *unit_of(const char *aggregate_name);
