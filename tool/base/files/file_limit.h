/* The limit on open files. A run needs one for each event on each CPU. */
#pragma once

#include "base/error.h"

/* Raises the soft limit to the hard one, and that too if it is low and we may. */
void file_limit_raise(void);

/* For a child that should not notice. */
void file_limit_restore(void);

/* Fails, with the number, unless the limit is at least `needed` or can be raised that far. */
int file_limit_require(u64 needed, struct error *err);

/* Adds the way out to an error that came of too low a limit before the need was known. */
void file_limit_explain(struct error *err);
