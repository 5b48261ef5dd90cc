/* --watch: the latest interval's aggregates, redrawn in place. */
#pragma once

#include "timeline/view.h"

/* Takes over a text view whose output is a terminal. Its last lines are shown at the bottom. */
struct view *watch_create(struct view *text);
