#include "capture/run/queue.h"

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/worker.h"

struct queue {
	struct worker *worker;
	atomic_size_t size;

	/* The worker's. */
	struct record_sink *sink;
	struct order *pushed; /* empty between pushes, so that a push only swaps pointers */
	struct order *waiting;
	u64 complete;
	bool flush, failed;
	struct error error;
};

static void work(void *context)
{
	struct queue *queue = context;
	struct record_sink *sink = queue->sink;

	order_move(queue->waiting, queue->pushed);
	queue->failed =
		order_release(queue->waiting, queue->complete, sink, &queue->size, &queue->error) ||
		(queue->flush && sink->flush(sink, queue->complete, &queue->error));
}

struct queue *queue_create(const struct catalog *catalog, struct record_sink *sink,
			   struct error *err)
{
	struct queue *queue = NEW(struct queue);

	queue->sink = sink;
	queue->pushed = order_create(catalog);
	queue->waiting = order_create(catalog);
	queue->worker = worker_create(work, queue);
	if (queue->worker)
		return queue;
	fail_errno(err, "cannot start the output thread");
	queue_free(queue);
	return NULL;
}

size_t queue_size(const struct queue *queue)
{
	return queue->size;
}

bool queue_is_ready(const struct queue *queue)
{
	return worker_is_idle(queue->worker);
}

void queue_refill(struct queue *queue, struct order *records)
{
	if (queue_is_ready(queue))
		order_refill(records, queue->waiting);
}

static int last_result(const struct queue *queue, struct error *err)
{
	if (!queue->failed)
		return 0;
	*err = queue->error;
	return -1;
}

int queue_push(struct queue *queue, struct order *records, u64 complete, bool flush,
	       struct error *err)
{
	if (last_result(queue, err))
		return -1;
	queue->size += order_size(records);
	order_move(queue->pushed, records);
	order_refill(records, queue->waiting);
	queue->complete = complete;
	queue->flush = flush;
	worker_start(queue->worker);
	return 0;
}

int queue_finish(struct queue *queue, struct order *records, struct error *err)
{
	worker_wait(queue->worker);
	if (queue_push(queue, records, UINT64_MAX, false, err))
		return -1;
	worker_wait(queue->worker);
	return last_result(queue, err);
}

void queue_free(struct queue *queue)
{
	if (!queue)
		return;
	worker_free(queue->worker);
	order_free(queue->pushed);
	order_free(queue->waiting);
	free(queue);
}
