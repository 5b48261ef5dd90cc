/* Closing a link or a tracepoint's event waits for RCU. Threads that wait at once share the wait.
 */
#pragma once

#include <stddef.h>

/* Calls close_one() for each index below `count`, on many threads, and returns when all are done.
 */
void close_in_parallel(size_t count, void (*close_one)(size_t index, void *context), void *context);
