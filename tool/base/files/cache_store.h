/*
 * An on-disk cache. Each entry stores its whole key, so hash collisions are harmless. Nothing here
 * fails: an entry that is damaged, or that another user can write, is a miss. Thread-safe.
 */
#pragma once

#include "base/containers/cursor.h"
#include "base/containers/out.h"

#define CACHE_MAX_BYTES (64 << 20)
#define CACHE_MAX_ENTRIES 256

enum cache_kind {
	CACHE_SCRIPT,
	CACHE_KERNEL_SYMBOLS,
	CACHE_EXTRACT,
	CACHE_KERNEL_TYPES,
	CACHE_HEADER,
	CACHE_KINDS
};

/* `value` will point into `memory`, which starts empty and is the caller's to free. */
bool cache_get(enum cache_kind kind, const struct out *key, struct out *memory,
	       struct cursor *value);
void cache_put(enum cache_kind kind, const struct out *key, const struct out *value);

/* Identifies a large file by its inode and ctime, which is cheaper than hashing it. */
void cache_key_add_file(struct out *key, const char *path);

/* For what can change only with a reboot. False if this boot cannot be told from another. */
bool cache_key_add_boot(struct out *key);

/* For keys and values of several parts. Each part is prefixed with its size. */
void cache_add_part(struct out *whole, const struct out *part);
struct cursor cache_take_part(struct cursor *whole);
