/* Helper threads. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

/* The thread takes no signals: those are the main thread's. Returns an errno, or 0. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

/* The same, and waits until the thread has exited. */
int thread_run(void *(*run)(void *context), void *context);

/*
 * Moves a new thread or process off our CPU, and leaves it free to come back. A scheduler that
 * packs tasks would have it take turns with us for longer than a start lasts. On a machine with
 * isolated CPUs these do nothing.
 */
void thread_move_aside(pthread_t thread);
void process_move_aside(pid_t pid);
