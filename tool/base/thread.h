/* Helper threads. */
#pragma once

#include <pthread.h>

/* The thread takes no signals: those are the main thread's. Returns an errno, or 0. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

/* The same, and waits until the thread has exited. */
int thread_run(void *(*run)(void *context), void *context);
