/* -x: writing the ordinary script that a one-liner stands for. */
#pragma once

#include "script/compile/origins.h"
#include "script/state.h"

/*
 * Writes script->source from script->typed. That may take a trial compile, for the types of keys.
 * Of `host`, only the processes and the command are used.
 */
int one_liner_write(struct origins *script, const struct script_host *host,
		    const struct compile_options *options, struct error *err);
