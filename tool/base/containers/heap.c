#include "base/containers/heap.h"

static bool is_less(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->key != b->key ? a->key < b->key : a->tie_break < b->tie_break;
}

void heap_push(min_heap *heap, struct heap_entry entry)
{
	size_t at = heap->count;

	vec_push(heap, entry);
	for (; at && is_less(&entry, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = entry;
}

void heap_replace_least(min_heap *heap, struct heap_entry entry)
{
	struct heap_entry *items = heap->items;
	size_t at = 0;

	for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
		child += child + 1 < heap->count && is_less(&items[child + 1], &items[child]);
		if (!is_less(&items[child], &entry))
			break;
		items[at] = items[child];
	}
	items[at] = entry;
}

void *heap_pop(min_heap *heap)
{
	void *least = heap->items[0].item;

	heap_replace_least(heap, heap->items[--heap->count]);
	return least;
}
