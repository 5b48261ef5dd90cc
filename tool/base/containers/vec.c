#include "base/containers/vec.h"

#include "base/alloc.h"

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	*capacity = MAX(MAX(needed, *capacity * 2), 4);
	return xreallocarray(items, *capacity, item_size);
}

static int compare_u32(const void *a, const void *b)
{
	return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

void sort_unique(u32_list *list)
{
	size_t kept = 0;

	vec_sort(list, compare_u32);
	vec_for_each(value, list)
		if (!kept || *value != list->items[kept - 1])
			list->items[kept++] = *value;
	list->count = kept;
}

bool sorted_has(const u32_list *list, u32 value)
{
	return list->count && bsearch(&value, list->items, list->count, sizeof(value), compare_u32);
}
