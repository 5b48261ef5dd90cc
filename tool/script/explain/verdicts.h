/* The verifier's usual complaints, in plain words. */
#pragma once

#include "base/types.h"

/* Stands for the message when the log was cut before it. */
#define LOG_OVERFLOW "more than its log can hold"

struct verdict {
	const char *symptoms; /* parts of the verifier's message, each followed by '|' */
	const char *meaning, *cure;
};

/* NULL for a message that is not known. */
const struct verdict *verdict_for(const char *message);
