/*
 * The cache of compiled scripts. An entry holds a hash of each file that the compile depended on.
 * Errors are not reported: they only mean that the script is compiled again.
 */
#pragma once

#include <time.h>

#include "base/containers/intern.h"
#include "base/containers/out.h"

struct compiled {
	struct out object;
	struct out messages; /* clang's warnings */
};

bool script_cache_find(const struct out *key, struct compiled *compiled);

/* `inputs` are paths, which need not exist. Stores nothing if one has changed since `start`. */
void script_cache_keep(const struct out *key, const struct intern *inputs,
		       const struct timespec *start, const struct compiled *compiled);
