/*
 * The extracts of a live run, in bounded memory. Files with equal extracts share one. That goes by
 * their bytes, since anyone can forge a build id. Any thread may call these.
 */
#pragma once

#include "base/containers/out.h"
#include "symbols/held/file_version.h"

/* Past either limit, the file that was mapped or read longest ago is dropped. */
#define EXTRACT_STORE_BYTES (256 << 20)
#define EXTRACT_STORE_FILES 65536

/* Takes the bytes of `extract`. The store must not have this version yet. */
void extract_store_add(const struct file_version *version, const char *path, struct out *extract);

/* These count as a use. The second returns a file in memory, or -1. */
bool extract_store_has(const struct file_version *version);
int extract_store_open(const struct file_version *version);

/* Whether any file has been dropped. */
bool extract_store_overflowed(void);

/* For a recording's reader: puts in the cache the extracts of builds that are not at their path. */
void extract_store_save(void);

/* What an earlier run saved, as a file in memory, or -1. */
int extract_open_saved(const struct build_id *id);

void extract_store_clear(void);
