/* The records that open a stream: what was there before the run, as far as its reader needs it. */
#pragma once

#include "capture/state.h"

/* Call it once the side-band events are enabled, so that nothing falls in between. */
void preamble_add(struct capture *capture);
