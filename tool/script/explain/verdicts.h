/* Explanations of the verifier's common errors. */
#pragma once

#include "base/types.h"

/* Used in place of the verifier's message if the log overflowed before it. */
#define LOG_OVERFLOW "more than its log can hold"

struct verdict {
	const char *symptoms; /* parts of the verifier's message, each followed by '|' */
	const char *meaning, *cure;
};

/* NULL for a message that is not known. */
const struct verdict *verdict_for(const char *message);
