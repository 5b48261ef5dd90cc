/* Clang's messages, cut down to what concerns the author of the script. */
#pragma once

#include "base/error.h"

/* Fills `err` with the first few errors, and a hint if the first is a known one. Returns -1. */
int diagnostics_fail(const char *script, const char *source, const char *messages, bool verbose,
		     struct error *err);

/* Prints the warnings about the script's own code, if there are any. */
void diagnostics_warn(const char *messages, bool verbose);
