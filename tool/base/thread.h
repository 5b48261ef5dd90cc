/* Helper threads. */
#pragma once

#include <pthread.h>

/* The thread takes no signals: those are the main thread's. Returns an errno, or 0. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
