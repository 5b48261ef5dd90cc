/* Typed growable arrays. A zeroed struct is an empty one. Growing may move the items. */
#pragma once

#include <stdlib.h>

#include "base/types.h"

#define VEC(type)                       \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* NOLINTBEGIN(bugprone-sizeof-expression): items may be pointers. */
#define vec_reserve(vec, needed)                                                        \
	((needed) > (vec)->capacity ?                                                   \
		 (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, needed, \
						sizeof(*(vec)->items))) :               \
		 (void)0)
/* NOLINTEND(bugprone-sizeof-expression) */

#define vec_push(vec, ...)                                                                       \
	(vec_reserve(vec, (vec)->count + 1), (void)((vec)->items[(vec)->count] = (__VA_ARGS__)), \
	 (void)(vec)->count++)
#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
#define vec_sort(vec, compare)                                                               \
	((vec)->count ?                                                                      \
		 qsort((vec)->items, (vec)->count, sizeof(typeof(*(vec)->items)), compare) : \
		 (void)0)

/* `item` points at each in turn. */
#define vec_for_each(item, vec)                            \
	for (typeof(*(vec)->items) *(item) = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* Strings that the list does not own, such as words of the command line. */
typedef VEC(const char *) string_list;
typedef VEC(u32) u32_list;

void sort_unique(u32_list *list);
bool sorted_has(const u32_list *list, u32 value);
