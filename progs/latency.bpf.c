/* `latency`: one histogram for all calls. */
#include "prelude.h"

HIST(latency_ns);
#define add_latency(ns) hist(latency_ns, ns)

#include "latency.h"
