/* Fetching the names that a recording has at its end, so that a replay has them from the start. */
#pragma once

#include "perfdata/read/recording.h"

/* Appends the PRIVATE_LATE_SYMBOLS records that have names. The recording must be seekable. */
void read_late_symbols(const struct recording *recording, struct out *records);
