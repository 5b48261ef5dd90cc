/* Hints for clang's errors, and clearer wording for the errors that the header's macros cause. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

/* Appends the one-line error `text`, reworded for the script's author where that helps. */
void cure_reword(const char *text, struct out *out);

/* Adds a hint, if there is one, for a reworded error. Suggested names come from `source`. */
void cure_hint(const char *text, const char *source, struct error *err);
