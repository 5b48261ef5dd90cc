/*
 * Address ranges that do not overlap, each with an object. A copy costs nothing and a change
 * O(log n), as copies share their nodes: so a fork, or keeping a map as it once was, is cheap.
 * All zeroes is an empty one.
 */
#pragma once

#include "symbols/refcount.h"

struct range {
	u64 start, end;
	u64 bias; /* an address less this is its offset in the object */
	struct refcount *object;
	u64 since; /* when the object came to be there; 0 in a map that has no history */
};

/* Whether an address in both means the same in each. */
static inline bool range_is_like(const struct range *a, const struct range *b)
{
	return a->object == b->object && a->bias == b->bias;
}

struct range_map {
	struct range_node *root;
};

/* Replaces whatever lay in the range, and becomes an owner of its object. */
void range_map_set(struct range_map *map, struct range range);
void range_map_erase(struct range_map *map, u64 start, u64 end);

/* The first range that ends after `address`, or NULL. Valid until the map changes. */
const struct range *range_map_from(const struct range_map *map, u64 address);

static inline const struct range *range_map_find(const struct range_map *map, u64 address)
{
	const struct range *range = range_map_from(map, address);

	return range && range->start <= address ? range : NULL;
}

static inline bool range_map_overlaps(const struct range_map *map, u64 start, u64 end)
{
	const struct range *range = range_map_from(map, start);

	return range && range->start < end;
}

/* In order of address. The body must not change the map. */
#define range_map_for_each(each, map)                                     \
	for (const struct range *(each) = range_map_from(map, 0); (each); \
	     (each) = range_map_from(map, (each)->end))

struct range_map range_map_copy(const struct range_map *map);
void range_map_free(struct range_map *map);
