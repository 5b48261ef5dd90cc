#include "base/worker.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/thread.h"

struct worker {
	void (*job)(void *context);
	void *context;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	atomic_bool busy, quitting;
};

static void announce(struct worker *worker, atomic_bool *flag, bool value)
{
	pthread_mutex_lock(&worker->lock);
	*flag = value;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_broadcast(&worker->changed);
}

static void await(struct worker *worker, bool busy)
{
	pthread_mutex_lock(&worker->lock);
	while (worker->busy != busy && !worker->quitting)
		pthread_cond_wait(&worker->changed, &worker->lock);
	pthread_mutex_unlock(&worker->lock);
}

static void *run(void *context)
{
	struct worker *worker = context;

	for (await(worker, true); worker->busy; await(worker, true)) {
		worker->job(worker->context);
		announce(worker, &worker->busy, false);
	}
	return NULL;
}

struct worker *worker_create(void (*job)(void *context), void *context)
{
	struct worker *worker = NEW(struct worker);

	worker->job = job;
	worker->context = context;
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);
	errno = thread_start(&worker->thread, run, worker);
	if (!errno)
		return worker;
	free(worker);
	return NULL;
}

void worker_start(struct worker *worker)
{
	announce(worker, &worker->busy, true);
}

bool worker_is_idle(const struct worker *worker)
{
	return !worker->busy;
}

void worker_wait(struct worker *worker)
{
	await(worker, false);
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	announce(worker, &worker->quitting, true);
	pthread_join(worker->thread, NULL);
	free(worker);
}
