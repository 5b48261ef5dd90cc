/* The source of the script that `latency --label` compiles. */
#pragma once

#include "probes/spelling/variables.h"

/* `base` is the name of a program in progs/. Fails if the expression's brackets do not match. */
int label_source_write(const char *base, const char *expression,
		       const struct probe_variables *variables, struct out *source,
		       struct error *err);
