#include "views/aggregates/unit.h"

#include "base/text/text.h"
#include "base/text/units.h"

/* The last row matches any name. */
static const struct unit units[] = {
	{ "_ns", "ns", "nanoseconds", 1, out_duration },
	{ "_us", "us", "microseconds", NS_PER_US, out_duration },
	{ "_ms", "ms", "milliseconds", NS_PER_MS, out_duration },
	{ "_bytes", "B", "bytes", 1, out_size },
	{ "", "", "count", 1, NULL },
};

const struct unit *unit_of(const char *aggregate_name)
{
	const struct unit *unit = units;

	while (!ends_with(aggregate_name, unit->ending))
		unit++;
	return unit;
}
