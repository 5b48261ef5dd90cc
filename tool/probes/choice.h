/* Chooses the programs to run: by the options, by what this kernel has, and one for each hook. */
#pragma once

#include "script/script.h"

/* Refuses an option that names no program of any of these scripts. */
int probes_check_options(struct script *const *scripts, size_t count,
			 const struct probe_options *options, struct error *err);

/* Applies the options, prepares the programs that are to run, and sets `chosen` in them. */
int probes_choose(struct script *script, struct error *err);
