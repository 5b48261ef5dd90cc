/* Calls that the compiler has inlined, and so pass no probe on the function itself. */
#pragma once

#include "probes/probe.h"
#include "probes/user/functions.h"

struct inlined_outcome {
	u32 probed, missed;
	const struct user_function *missed_in; /* one of the callers, or NULL */
};

/*
 * Finds the inlined copies of the function `name`, whose own code is in `found`. If `may_probe`,
 * those whose beginning is known become sites.
 */
struct inlined_outcome inlined_add_sites(struct probe *probe,
					 const struct user_functions *functions, const char *name,
					 const user_function_refs *found, bool may_probe);
