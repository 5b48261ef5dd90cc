/* A script's event described as a tracepoint, so that stock perf prints its fields. */
#pragma once

#include "base/containers/out.h"
#include "records/stream/catalog.h"

/* Not "bpf", which older kernels have for tracepoints of their own. */
#define SCRIPT_SYSTEM "bpftrace_lite"

/* Appends what tracefs would have in the event's `format` file. */
void synthetic_tracepoint_write(struct out *out, const struct event *event);
