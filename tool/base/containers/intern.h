/* A set of byte strings, each stored once at a fixed address. A zeroed struct is an empty set. */
#pragma once

#include "base/containers/table.h"
#include "base/containers/vec.h"

struct interned {
	struct interned *same_hash;
	u64 value; /* for the caller's use; starts at 0 */
	u32 index; /* in intern.entries */
	u32 size;
	char bytes[]; /* aligned for u64, and followed by a NUL */
};

struct intern {
	struct table by_hash;
	VEC(struct interned *) entries; /* in order of insertion */
};

u64 hash_bytes(const void *data, size_t size);
struct interned *intern_bytes(struct intern *set, const void *data, size_t size);
struct interned *intern_find(const struct intern *set, const void *data, size_t size);
const char *intern_string(struct intern *set, const char *text);
void intern_free(struct intern *set);
