/* The limit on open files. A run needs one for each event on each CPU. */
#pragma once

/* Raises the soft limit to the hard one. */
void file_limit_raise(void);

/* For a child that should not notice. */
void file_limit_restore(void);
