/* Choosing kernel functions for kprobes and fentry, and the errors that both share. */
#pragma once

#include "probes/probe.h"

/* Adds the functions that match as sites, except those that the kernel calls to run a probe. */
void function_select_safely(struct probe *probe, const site_list *all, const char *pattern);

/* The errors for a function that does not exist, and for one that may not be probed. Return -1. */
int function_unknown(const char *name, const site_list *known, struct error *err);
int function_is_closed(const char *name, struct error *err);
