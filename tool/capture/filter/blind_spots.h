/* Saying what a run cannot see of its target. */
#pragma once

#include "capture/rings/event_set.h"

/* At the start: a notice if events for each thread are all that the run may use. */
void blind_spots_announce(const struct event_set *set);
