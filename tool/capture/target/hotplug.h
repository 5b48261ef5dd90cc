/* CPU online uevents. Polling the online mask would miss a CPU that left and came back. */
#pragma once

#include "base/types.h"

/* A descriptor that is readable when there may be news, or -1 if the kernel will not tell us. */
int hotplug_open(void);

/* Returns whether *cpu was set. Never blocks. */
bool hotplug_next_online(int fd, u32 *cpu);
