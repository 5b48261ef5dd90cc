/*
 * Loading a program's relocated code again for a further site. The verifier ties a typed program to
 * one hook, and a raw tracepoint has no cookie for probe() before Linux 6.10.
 */
#pragma once

#include "probes/probe.h"

/* Returns the copy's descriptor, or -1 with errno set. */
int site_copy_load(const struct probe *probe, const struct probe_site *site);
