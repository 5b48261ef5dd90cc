/* A hash table from u64 to non-NULL pointers. A zeroed struct is an empty table. */
#pragma once

#include "base/types.h"

struct table_slot {
	u64 key;
	void *value;
};

struct table {
	struct table_slot *slots;
	size_t capacity, count;
};

static inline size_t table_home(const struct table *table, u64 key)
{
	key = (key ^ key >> 32) * 0x9e3779b97f4a7c15ULL;
	return (key >> 32) & (table->capacity - 1);
}

static inline void *table_get(const struct table *table, u64 key)
{
	if (!table->count)
		return NULL;
	for (size_t i = table_home(table, key);; i = (i + 1) & (table->capacity - 1))
		if (table->slots[i].key == key || !table->slots[i].value)
			return table->slots[i].value;
}

/* These return the value that the key had, or NULL. */
void *table_put(struct table *table, u64 key, void *value);
void *table_remove(struct table *table, u64 key);

/* Calls `release`, unless NULL, on each value, and leaves the table empty. */
void table_free(struct table *table, void (*release)(void *value));

/* The body must not add or remove keys. */
#define table_for_each(slot, table)                                           \
	for (struct table_slot * (slot) = (table)->slots;                     \
	     (slot) && (slot) < (table)->slots + (table)->capacity; (slot)++) \
		if ((slot)->value)
