/* The head of an object that has several owners, all on one thread. */
#pragma once

#include "base/types.h"

struct shared {
	size_t owners;
	void (*release)(struct shared *object); /* called when the last owner has gone */
};

static inline struct shared *shared_get(struct shared *object)
{
	object->owners++;
	return object;
}

static inline void shared_put(struct shared *object)
{
	if (object && !--object->owners)
		object->release(object);
}
