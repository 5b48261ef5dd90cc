/* --set MAP[KEY]=VALUE: the entries that a script's loader would put into its maps. */
#pragma once

#include "base/text/suggest.h"
#include "script/state.h"

/*
 * `name` is MAP[KEY], perhaps with members after it, and names->typed is MAP. Returns 1 if the
 * script has that map, 0 if not, or -1.
 */
int entries_add(struct script *script, const char *name, const char *value,
		struct suggestions *names, struct error *err);

/* After loading, and before attaching. */
int entries_store(const struct script *script, struct error *err);

void entries_free(struct script *script);
