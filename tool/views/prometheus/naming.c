#include "views/prometheus/naming.h"

#include <ctype.h>

#include "base/text/text.h"

/* Times reach two minutes, and sizes 64 GiB. The last row matches any name. */
static const struct base_unit units[] = {
	{ "_ns", "_seconds", 9, 7, 37 },
	{ "_us", "_seconds", 6, 0, 27 },
	{ "_ms", "_seconds", 3, 0, 17 },
	{ "_bytes", "_bytes", 0, 0, 36 },
	{ "", "", 0, 0, 32 },
};

const struct base_unit *base_unit_of(const char *name)
{
	const struct base_unit *unit = units;

	while (!ends_with(name, unit->ending))
		unit++;
	return unit;
}

void out_snake_case(struct out *out, const char *name, size_t size)
{
	for (const u8 *start = (const u8 *)name, *at = start; at < start + size; at++) {
		if (at > start && islower(at[-1]) && isupper(*at))
			out_char(out, '_');
		out_char(out, (char)(isascii(*at) && isalnum(*at) ? tolower(*at) : '_'));
	}
}
