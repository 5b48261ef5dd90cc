/* A reference count, embedded in its object. Not thread-safe. */
#pragma once

#include "base/types.h"

struct refcount {
	size_t owners;
	void (*release)(struct refcount *object); /* called when the last owner has gone */
};

static inline struct refcount *refcount_get(struct refcount *object)
{
	object->owners++;
	return object;
}

static inline void refcount_put(struct refcount *object)
{
	if (object && !--object->owners)
		object->release(object);
}
