/* -x: writing the ordinary script that a one-liner stands for. */
#pragma once

#include "script/compile/origins.h"
#include "script/state.h"

/*
 * Writes script->source from script->typed. Both last as long as the process. Of `host`, only the
 * processes and the command are used.
 */
int one_liner_write(struct origins *script, const struct script_host *host, struct error *err);

/* Rewrites the source as a person would have it, with the types of its keys. That takes clang. */
int one_liner_declare_keys(const struct origins *script, struct compile_options options,
			   struct error *err);
