/* The largest event with room for a stamp, the next size, and the largest of all. */
#include <bpftrace-lite.h>

#include "message.h"

#define SIZED(name, size)                          \
	EVENT(name, {                              \
		u64 first;                         \
		char text[(size)-2 * sizeof(u64)]; \
		u64 last;                          \
	})

SIZED(stamped, BTL_MAX_STAMPED_PAYLOAD);
SIZED(unstamped, BTL_MAX_STAMPED_PAYLOAD + 8);
SIZED(largest, BTL_MAX_PAYLOAD);

ON_MESSAGE(send)
{
	emit(stamped, .first = 1, .last = 7);
	emit(unstamped, .first = 1, .last = 7);
	emit(largest, .first = 1, .last = 7);
}
