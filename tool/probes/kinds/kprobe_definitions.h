/*
 * Kprobes defined in tracefs. Unlike those of the kprobe PMU, one may stand for many functions, and
 * a return probe may follow thousands of calls at once and tells how many it missed.
 */
#pragma once

#include "kernel/sites.h"

/*
 * Defines one probe on all the sites that allow it, and returns its perf event. Sites that refuse
 * are counted in *refused. Returns -1 if tracefs cannot be written or every site refuses.
 */
int kprobe_define(const site_list *sites, bool on_return, char **definition, size_t *refused);

/* The hits that the kernel skipped, or -1. */
s64 kprobe_definition_misses(const char *definition);

/* Its perf event must have been closed. */
void kprobe_undefine(const char *definition);
