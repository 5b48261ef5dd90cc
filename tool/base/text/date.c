#include "base/text/date.h"

#include <time.h>

static void put_time(struct out *out, u64 wall_ns, bool in_utc)
{
	const time_t second = (time_t)(wall_ns / NS_PER_SECOND);
	struct tm parts = {};
	char text[32];

	(in_utc ? gmtime_r : localtime_r)(&second, &parts);
	out_bytes(out, text, strftime(text, sizeof(text), in_utc ? "%FT%T." : "%F %T.", &parts));
	out_unsigned_in(out, wall_ns % NS_PER_SECOND / NS_PER_MS, 3, '0');
}

void out_local_time(struct out *out, u64 wall_ns)
{
	put_time(out, wall_ns, false);
}

void out_utc_time(struct out *out, u64 wall_ns)
{
	put_time(out, wall_ns, true);
	out_char(out, 'Z');
}
