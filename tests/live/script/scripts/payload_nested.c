/* Nine large events are open at once, and there is room for eight. */
#include <bpftrace-lite.h>

#include "message.h"

EVENT(level, {
	u64 depth;
	char filler[256];
});

#define OPEN(n) emit_with(level, event_##n, .depth = n)

ON_MESSAGE(nest)
{
	/* clang-format off */
	OPEN(1) OPEN(2) OPEN(3) OPEN(4) OPEN(5) OPEN(6) OPEN(7) OPEN(8) OPEN(9) {}
	/* clang-format on */
	OPEN(10)
	return;
}
