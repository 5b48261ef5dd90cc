/* Telling why a script has reported nothing. */
#pragma once

#include "script/script.h"

/*
 * A notice for the probes that did not fire in the target, if none of the script's did or if the
 * whole run's result is empty.
 */
void silence_explain(const struct script *script, bool run_is_empty);
