#include "base/containers/vec.h"

#include "base/alloc.h"

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	*capacity = MAX(MAX(needed, *capacity * 2), 4);
	return xreallocarray(items, *capacity, item_size);
}
