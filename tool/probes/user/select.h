/* From the name or pattern in a probe's target to the functions that it stands for. */
#pragma once

#include "probes/probe.h"
#include "probes/user/functions.h"

/* Fills probe->sites. `name` may also be an address, in hexadecimal. */
int select_functions(struct probe *probe, const struct user_functions *functions, const char *name,
		     struct error *err);

/*
 * The same, but so that each call of the source passes one site, whatever copies the compiler has
 * made. It also plans how the program reads arguments there: see arguments/plan.h.
 */
int select_calls(struct probe *probe, const struct user_functions *functions, const char *name,
		 struct error *err);
