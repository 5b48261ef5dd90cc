/* The aggregates and stopwatches that a script declares with the header's macros. */
#pragma once

#include "script/state.h"

/* Adds them to script->aggregates, in the order of their declarations. */
int declared_aggregates_find(struct script *script, struct error *err);
