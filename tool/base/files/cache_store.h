/*
 * Values kept between runs, each with its whole key. Nothing here fails: a value that is missing,
 * damaged or not to be trusted is just not found. Any thread may call these.
 */
#pragma once

#include "base/containers/cursor.h"
#include "base/containers/out.h"

#define CACHE_MAX_BYTES (64 << 20)
#define CACHE_MAX_ENTRIES 256

enum cache_kind {
	CACHE_SCRIPT,
	CACHE_KERNEL_SYMBOLS,
	CACHE_KINDS
};

/* `value` will point into `memory`, which starts empty and is the caller's to free. */
bool cache_get(enum cache_kind kind, const struct out *key, struct out *memory,
	       struct cursor *value);
void cache_put(enum cache_kind kind, const struct out *key, const struct out *value);

/* For keys and values of several parts: each follows its size. */
void cache_add_part(struct out *whole, const struct out *part);
struct cursor cache_take_part(struct cursor *whole);
