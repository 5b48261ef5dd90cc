/* Notices about runtimes that did not name their code. */
#pragma once

#include "timeline/names/user_names.h"

/* After user_names_finish(). Gives at most one notice for each kind of runtime. */
void advise_on_runtimes(const struct user_names *names, const struct catalog *catalog);
