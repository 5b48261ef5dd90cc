/* The busiest functions of an aggregate that is keyed by stacks. */
#pragma once

#include "timeline/view.h"

/* Appends a table of up to `most` of them, `width` wide. False if the record has no stacks. */
bool busiest_functions(struct out *out, const struct catalog *catalog, const struct moment *moment,
		       u32 most, u32 width);
