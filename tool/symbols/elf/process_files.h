/* Files as a process sees them, in its own mount namespace. */
#pragma once

#include "base/types.h"

/*
 * Opens a regular file below the root directory of `pid`; no symbolic link leads out of it.
 * `flags` may be O_NOFOLLOW. Returns -1 on failure, and for a file of procfs and the like.
 */
int open_in_process(u32 pid, const char *path, int flags);

/* The same in our own root. */
int open_in_host(const char *path, int flags);
