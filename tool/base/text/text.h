/* String helpers. */
#pragma once

#include <string.h>

#include "base/types.h"

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}
