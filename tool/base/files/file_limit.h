/* The limit on open files. A run needs one for each event on each CPU. */
#pragma once

#include "base/error.h"

/* Raises the soft limit to the hard limit. Raises a low hard limit too, if permitted. */
void file_limit_raise(void);

/* Restores the original limit, in the child that runs the traced command. */
void file_limit_restore(void);

/* Fails unless the limit is at least `needed`, or can be raised that far. */
int file_limit_require(u64 needed, struct error *err);

/* If `err` is an EMFILE, replaces its hint with one about ulimit. */
void file_limit_explain(struct error *err);

/* Whether that many more certainly cannot be opened. Then errno is EMFILE. */
bool file_limit_is_near(u32 files);
