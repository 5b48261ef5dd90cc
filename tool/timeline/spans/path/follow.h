/* Reads a critical path out of the subjects' journals. */
#pragma once

#include "timeline/spans/state.h"

/* `path` must be empty. Its stacks are those of join->functions. */
void follow_path(struct join *join, struct subject *subject, u64 from, u64 until,
		 struct critical_path *path);

/*
 * For --wakers, which follows every wait. Many threads may wait through one busy thread's history,
 * so once that has cost too much the path is estimated from instants. Its stacks last until the
 * next call.
 */
void follow_wait(struct join *join, struct subject *subject, u64 from, u64 until,
		 struct critical_path *path);
