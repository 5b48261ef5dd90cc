/* What to do about an error of clang's, and plainer words for those that the header's macros cause.
 */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

/* Appends the error's text, which is one line, as the author of a script should read it. */
void cure_reword(const char *text, struct out *out);

/* Adds a hint for a text so reworded, if there is one. Near matches are words of `source`. */
void cure_hint(const char *text, const char *source, struct error *err);
