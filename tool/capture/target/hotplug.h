/* CPU online uevents. Polling the online mask would miss a CPU that left and came back. */
#pragma once

#include "base/types.h"

/* A socket that is readable when a uevent has arrived, or -1 if we cannot receive uevents. */
int hotplug_open(void);

/* Returns whether *cpu was set. Never blocks. */
bool hotplug_next_online(int fd, u32 *cpu);
