/*
 * A thread that does one job each time it is told to. The job's data belongs to the worker from
 * worker_start() until it is seen to be idle, and to its owner otherwise, so it needs no lock.
 */
#pragma once

#include "base/types.h"

struct worker;

/* Returns NULL, with errno set, if the thread cannot be started. */
struct worker *worker_create(void (*job)(void *context), void *context);

/* Only while it is idle. */
void worker_start(struct worker *worker);

bool worker_is_idle(const struct worker *worker);
void worker_wait(struct worker *worker);

/* Lets a running job finish first. */
void worker_free(struct worker *worker);
