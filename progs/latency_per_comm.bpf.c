/* `latency --per comm` */
#include "prelude.h"

HIST(latency_ns, comm_t);
#define add_latency(ns) hist(latency_ns, ns, comm())

#include "latency.h"
