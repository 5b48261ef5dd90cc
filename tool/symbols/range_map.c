/* A persistent treap: nodes are reference-counted, and shared ones are copied on write. */
#include "symbols/range_map.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"

struct range_node {
	struct range range;
	struct range_node *left, *right;
	u32 parents;
	u32 priority;
};

struct halves {
	struct range_node *low, *high;
};

/* Seeded by the clock, so that no file can be laid out to make the tree deep. */
static u32 random_priority(void)
{
	static __thread u64 state;

	if (!state)
		state = monotonic_ns();
	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return state >> 32;
}

static struct range_node *node_create(struct range range)
{
	struct range_node *node = xmalloc(sizeof(*node));

	*node = (struct range_node){ .range = range, .parents = 1, .priority = random_priority() };
	refcount_get(range.object);
	return node;
}

static struct range_node *node_get(struct range_node *node)
{
	if (node)
		node->parents++;
	return node;
}

static void node_put(struct range_node *node)
{
	if (!node || --node->parents)
		return;
	node_put(node->left);
	node_put(node->right);
	refcount_put(node->range.object);
	free(node);
}

/* Copy on write: takes a reference to a node, and returns one that no other map shares. */
static struct range_node *unshare(struct range_node *node)
{
	struct range_node *copy;

	if (node->parents == 1)
		return node;
	node->parents--;
	copy = node_create(node->range);
	copy->priority = node->priority;
	copy->left = node_get(node->left);
	copy->right = node_get(node->right);
	return copy;
}

static struct range_node *join(struct range_node *low, struct range_node *high)
{
	if (!low || !high)
		return low ? low : high;
	if (low->priority > high->priority) {
		low = unshare(low);
		low->right = join(low->right, high);
		return low;
	}
	high = unshare(high);
	high->left = join(low, high->left);
	return high;
}

/* A range that lies across `at` is cut short, and the rest of it left in *tail. */
static struct halves part(struct range_node *node, u64 at, struct range *tail)
{
	struct halves halves = {};

	if (!node)
		return halves;
	node = unshare(node);
	if (node->range.start >= at) {
		halves = part(node->left, at, tail);
		node->left = halves.high;
		return (struct halves){ halves.low, node };
	}
	if (node->range.end > at) {
		*tail = node->range;
		tail->start = node->range.end = at;
	}
	halves = part(node->right, at, tail);
	node->right = halves.low;
	return (struct halves){ node, halves.high };
}

static struct halves cut(struct range_node *root, u64 at)
{
	struct range tail = {};
	struct halves halves = part(root, at, &tail);

	if (tail.object)
		halves.high = join(node_create(tail), halves.high);
	return halves;
}

static void replace(struct range_map *map, u64 start, u64 end, struct range_node *with)
{
	const struct halves at_start = cut(map->root, start);
	const struct halves at_end = cut(at_start.high, end);

	map->root = join(join(at_start.low, with), at_end.high);
	node_put(at_end.low);
}

void range_map_set(struct range_map *map, struct range range)
{
	if (range.start < range.end)
		replace(map, range.start, range.end, node_create(range));
}

void range_map_erase(struct range_map *map, u64 start, u64 end)
{
	if (start < end)
		replace(map, start, end, NULL);
}

const struct range *range_map_from(const struct range_map *map, u64 address)
{
	const struct range *first = NULL;

	for (const struct range_node *node = map->root; node;) {
		if (node->range.end <= address) {
			node = node->right;
			continue;
		}
		first = &node->range;
		if (first->start <= address)
			break;
		node = node->left;
	}
	return first;
}

struct range_map range_map_copy(const struct range_map *map)
{
	return (struct range_map){ node_get(map->root) };
}

void range_map_free(struct range_map *map)
{
	node_put(map->root);
	map->root = NULL;
}
