/* Telling the results of a loaded script from its scratch space, by what its programs do. */
#pragma once

#include "script/state.h"

/*
 * Drops the plain maps and globals that hold no result from script->aggregates. A notice names all
 * that the programs write and that is not printed.
 */
void scratch_drop(struct script *script, const struct result_options *options);
