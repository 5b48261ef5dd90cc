/* A script's payload types, given to the bpf-output events that perf recorded from it. */
#pragma once

#include "cli/options/premises.h"
#include "records/stream/catalog.h"
#include "script/script.h"

/* Compiles the script if need be, and loads nothing. Without one, refuses a script's options. */
int script_types_apply(const char *path, const struct script_options *options,
		       const struct premises *premises, struct catalog *catalog, struct error *err);
