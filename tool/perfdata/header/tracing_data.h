/* The TRACING_DATA feature: the formats of a recording's tracepoints. */
#pragma once

#include "perfdata/header/features.h"

/* Adds to catalog->tracepoints all that can be read. */
void tracing_data_read(const struct features *features, struct catalog *catalog);

bool tracing_data_needed(const struct catalog *catalog);

/* The formats of the kernel's tracepoints, and a synthetic one for each event of a script. */
void tracing_data_write(struct out *out, const struct catalog *catalog);
