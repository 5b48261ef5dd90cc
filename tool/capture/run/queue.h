/*
 * The queue from the thread that drains the rings to the output thread, which puts records in order
 * and feeds the sink. Looking up symbols or writing may take seconds there, and no ring waits.
 */
#pragma once

#include "timeline/order/order.h"

struct queue;

struct queue *queue_create(const struct catalog *catalog, struct record_sink *sink,
			   struct error *err);

/* The memory taken by records that were pushed, and that the sink has not had yet. */
size_t queue_size(const struct queue *queue);

/* False while the output thread works on the last push. Records gather in the caller meanwhile. */
bool queue_is_ready(const struct queue *queue);

/* If it is ready, gives `records` the memory of those that the sink has had. */
void queue_refill(struct queue *queue, struct order *records);

/*
 * Call only while queue_is_ready(). Takes all of `records`; the output thread then feeds the sink
 * those up to the time `complete`, and keeps the rest. Fails if the previous push failed.
 */
int queue_push(struct queue *queue, struct order *records, u64 complete, bool flush,
	       struct error *err);

/* Takes the last records, and waits until the sink has had them all. */
int queue_finish(struct queue *queue, struct order *records, struct error *err);

void queue_free(struct queue *queue);
