#include "base/clock.h"

#include "base/files/file.h"
#include "base/guard.h"

/* What a time namespace adds to this process's CLOCK_MONOTONIC. */
static s64 namespace_offset;

__attribute__((constructor)) static void read_namespace_offset(void)
{
	AUTO_FREE char *offsets = read_setting("/proc/self/timens_offsets");
	char *rest = offsets ? strchr(offsets, ' ') : NULL;

	/* The first line is "monotonic SECONDS NANOSECONDS". */
	if (!rest)
		return;
	namespace_offset = strtoll(rest, &rest, 10) * (s64)NS_PER_SECOND;
	namespace_offset += strtoll(rest, NULL, 10);
}

u64 monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return nanoseconds_of(&now) - namespace_offset;
}
