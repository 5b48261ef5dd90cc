/* Fetching files by build id from the servers in $DEBUGINFOD_URLS. Any thread may call these. */
#pragma once

#include "symbols/elf/build_id.h"

enum fetched_kind {
	FETCH_DEBUG_FILE,
	FETCH_BINARY,
};

/* A descriptor, or -1. `path` is for notices. Without the variable, it does nothing. */
int debuginfod_fetch(enum fetched_kind kind, const struct build_id *id, const char *path);
