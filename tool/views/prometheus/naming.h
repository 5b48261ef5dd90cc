/* C names as Prometheus wants them: in snake case, and in base units. */
#pragma once

#include "base/containers/out.h"

struct base_unit {
	const char *ending; /* of the C name */
	const char *name;   /* that takes its place */
	u32 decimals;
	u32 first_power, last_power; /* of two, between which a classic histogram has bounds */
};

/* Never NULL: a name without a unit gets one whose names are empty. */
const struct base_unit *base_unit_of(const char *name);

/* Appends the first `size` bytes, with only lower-case letters, digits and underscores. */
void out_snake_case(struct out *out, const char *name, size_t size);

static inline u64 power_of_ten(u32 exponent)
{
	u64 power = 1;

	while (exponent--)
		power *= 10;
	return power;
}
