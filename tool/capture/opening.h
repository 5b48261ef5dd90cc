/* Opening a run's events within the limits on files and locked memory. */
#pragma once

#include "capture/rings/event_set.h"

/* `sideband` is the side-band thread's set. A `ring_size` of 0 leaves the choice to us. */
int open_event_sets(struct target *target, struct event_set *set, struct event_set *sideband,
		    u64 ring_size, struct error *err);
