/* What the pprof view offers beyond a struct view. */
#pragma once

#include "timeline/view.h"

/* Leaves out of the profile what the cumulative aggregates have held so far. */
void pprof_count_from_here(struct view *view);
