/* Where the cache lives. It is used only if no other user can write to it. */
#pragma once

#include "base/error.h"

/* NULL if there is to be no cache. The caller frees it. */
char *cache_folder_path(void);

/* A descriptor of the folder, which is made if need be. */
int cache_folder_open(struct error *err);
