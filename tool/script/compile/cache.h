/*
 * Compiled scripts, kept between runs. An entry holds a fingerprint of each file
 * that the compile depended on. Whatever goes wrong here, the script is just compiled again.
 */
#pragma once

#include <time.h>

#include "base/containers/intern.h"
#include "base/containers/out.h"

struct compiled {
	struct out object;
	struct out messages; /* clang's */
};

bool script_cache_find(const struct out *key, struct compiled *compiled);

/* `inputs` are paths, which need not exist. If one has changed since `start`, nothing is kept. */
void script_cache_keep(const struct out *key, const struct intern *inputs,
		       const struct timespec *start, const struct compiled *compiled);
