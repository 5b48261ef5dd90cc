#include "base/containers/table.h"

#include <stdlib.h>

#include "base/alloc.h"

/* The slot that has the key, or the free one where it would go. */
static struct table_slot *find_slot(const struct table *table, u64 key)
{
	size_t i = table_home(table, key);

	while (table->slots[i].value && table->slots[i].key != key)
		i = (i + 1) & (table->capacity - 1);
	return &table->slots[i];
}

static void grow(struct table *table)
{
	const struct table old = *table;

	table->capacity = old.capacity ? old.capacity * 2 : 8;
	table->slots = xcalloc(table->capacity, sizeof(*table->slots));
	table_for_each(slot, &old)
		*find_slot(table, slot->key) = *slot;
	free(old.slots);
}

void *table_put(struct table *table, u64 key, void *value)
{
	struct table_slot *slot;
	void *old;

	if (table->count * 2 >= table->capacity)
		grow(table);
	slot = find_slot(table, key);
	old = slot->value;
	*slot = (struct table_slot){ key, value };
	table->count += !old;
	return old;
}

void *table_remove(struct table *table, u64 key)
{
	const size_t mask = table->capacity - 1;
	void *old = table_get(table, key);
	size_t hole;

	if (!old)
		return NULL;
	/* Linear probing: move later keys back into the hole, or lookups would stop at it. */
	hole = find_slot(table, key) - table->slots;
	for (size_t i = (hole + 1) & mask; table->slots[i].value; i = (i + 1) & mask) {
		if (((i - table_home(table, table->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			table->slots[hole] = table->slots[i];
			hole = i;
		}
	}
	table->slots[hole] = (struct table_slot){};
	table->count--;
	return old;
}

void table_free(struct table *table, void (*release)(void *value))
{
	if (release)
		table_for_each(slot, table)
			release(slot->value);
	free(table->slots);
	*table = (struct table){};
}
