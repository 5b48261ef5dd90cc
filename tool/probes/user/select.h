/* From the name or pattern in a probe's target to the functions that it stands for. */
#pragma once

#include "probes/probe.h"
#include "probes/user/functions.h"

/* Fills probe->sites. `name` may also be an address, in hexadecimal. `path` is for messages. */
int select_functions(struct probe *probe, const struct user_functions *functions, const char *path,
		     const char *name, struct error *err);
