/* A recording's header as `perf script --header` prints it. */
#pragma once

#include "perfdata/read/recording.h"

/* Appends lines that start with #, escaped. */
void header_text(struct out *out, const struct recording *recording, const struct catalog *catalog);
