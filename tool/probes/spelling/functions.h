/* The FUNCTION of `latency`, as people type it or paste it from `list`. */
#pragma once

#include "probes/spelling/spelling.h"

/*
 * Returns the target of an entry/ and a return/ section, which the caller frees. A name such as
 * kprobe/vfs_read sets *mechanism, unless that is chosen already. Refuses what has no return.
 */
char *function_spell(const char *typed, const struct script_host *host,
		     enum probe_mechanism *mechanism, struct error *err);

/* Whether such a target is a wildcard. For a user function, that depends on its file's symbols. */
bool function_is_pattern(const char *target, const struct script_host *host);
