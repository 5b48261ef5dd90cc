/* The walk through the journals, from a wait into what its waker did meanwhile. */
#pragma once

#include "timeline/spans/path/follower.h"

/* A stretch of one subject's time that is on the path. */
struct visit {
	struct subject *subject;
	const struct activity *waiter;
	u32 hops;
	u64 from, until; /* `from` moves on as steps are added */
};

/* Appends its steps to the follower's path. */
void walk_visit(struct follower *follower, struct visit visit);
