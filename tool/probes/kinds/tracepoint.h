/* Tracepoints, classic and raw. */
#pragma once

#include "probes/probe.h"

/* Rewrites the program to return 1 always, so that it hides no hit from other users of perf. */
void tracepoint_pass_all_hits(const struct probe *probe);

/* The error for a raw tracepoint that does not exist. Returns -1. */
int raw_tracepoint_unknown(const char *name, struct error *err);
