/* Closing a link or a tracepoint event waits for an RCU grace period, which threads can share. */
#pragma once

#include <stddef.h>

/* Calls close_one() for each index below `count`, on many threads, and waits for them all. */
void close_in_parallel(size_t count, void (*close_one)(size_t index, void *context), void *context);
