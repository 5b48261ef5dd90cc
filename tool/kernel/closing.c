#include "kernel/closing.h"

#include <pthread.h>

#define MAX_THREADS 128
#define STACK_SIZE (256 << 10)

struct closing {
	void (*close_one)(size_t index, void *context);
	void *context;
	size_t count, next;
};

static void *close_remaining(void *context)
{
	struct closing *closing = context;
	size_t index;

	while ((index = __atomic_fetch_add(&closing->next, 1, __ATOMIC_RELAXED)) < closing->count)
		closing->close_one(index, closing->context);
	return NULL;
}

void close_in_parallel(size_t count, void (*close_one)(size_t index, void *context), void *context)
{
	struct closing closing = { close_one, context, count, 0 };
	pthread_t threads[MAX_THREADS];
	pthread_attr_t attr;
	size_t started = 0;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	while (started + 1 < count && started < MAX_THREADS &&
	       !pthread_create(&threads[started], &attr, close_remaining, &closing))
		started++;
	pthread_attr_destroy(&attr);
	close_remaining(&closing);
	while (started)
		pthread_join(threads[--started], NULL);
}
