/* Where the cache lives. It is used only if no other user can write to it. */
#pragma once

#include "base/error.h"

/* NULL if caching is off. The caller frees it. */
char *cache_folder_path(void);

/* Opens the folder, creating it if necessary. */
int cache_folder_open(struct error *err);
