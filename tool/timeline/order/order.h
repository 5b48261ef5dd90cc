/* Records waiting to be put in order of time. Equal times keep their order of arrival. */
#pragma once

#include <stdatomic.h>

#include "base/containers/arena.h"
#include "records/stream/catalog.h"
#include "records/stream/loss.h"
#include "records/stream/private.h"
#include "timeline/order/time_sort.h"

struct order {
	const struct catalog *catalog;
	struct arena arena; /* marked by time */
	VEC(struct timed) records;
	size_t gone;   /* the first so many have been taken out */
	size_t sorted; /* and the first so many are in order */
	struct time_sorter sorter;
};

struct order *order_create(const struct catalog *catalog);
void order_free(struct order *order);

/* Without a copy: the record must stay as it is until it has been released. */
static inline void order_borrow(struct order *order, u64 time,
				const struct perf_event_header *header)
{
	const size_t count = order->records.count++;

	if (unlikely(count == order->records.capacity))
		vec_reserve(&order->records, count + 1);
	order->records.items[count] = (struct timed){ time, header };
}

/* Room for one record, aligned for u64, to be filled before the next call. */
static inline void *order_reserve(struct order *order, u64 time, size_t size)
{
	void *room = arena_take(&order->arena, size, time);

	order_borrow(order, time, room);
	return room;
}

/* Copies whole records that lie end to end, as records/stream/build.h makes them. */
void order_add(struct order *order, const void *records, size_t size);

void order_add_private(struct order *order, enum private_kind kind, struct record_origin origin,
		       const void *body, size_t body_size);

/* Adds nothing if the count is 0. */
void order_add_loss(struct order *order, struct record_origin origin, const struct loss *loss);

/* Moves every record, without copying its bytes. This is how records change threads. */
void order_move(struct order *to, struct order *from);

/* Takes back memory that `from` has finished with, in place of what was moved there. */
void order_refill(struct order *order, struct order *from);

/* Takes out the earliest record, unless it is after `time`. It is valid until the next call. */
const struct perf_event_header *order_next(struct order *order, u64 time);

/*
 * Parses and hands on every record up to and including `time`, and keeps the rest. Unless `size` is
 * NULL, it follows order_size(), so that another thread sees a long backlog shrink.
 */
int order_release(struct order *order, u64 time, struct record_sink *sink, atomic_size_t *size,
		  struct error *err);

/* The memory that the waiting records take: 0 if there are none. */
size_t order_size(const struct order *order);
