/* Walking the scalar values inside a type, each with its offset. */
#pragma once

#include "records/schema/schema.h"

typedef void (*leaf_visitor)(const struct field *field, u32 offset, void *context);

/*
 * Visits, in order, each number, string and stack that lies within the first `size` bytes, and each
 * element of an array in turn. `schema` may be NULL.
 */
void schema_each_leaf(const struct schema *schema, u32 size, leaf_visitor visit, void *context);
