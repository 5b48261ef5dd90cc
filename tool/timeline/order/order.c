#include "timeline/order/order.h"

#include <string.h>

#include "base/alloc.h"

/* The records lie all over memory, often in another CPU's cache, so prefetch this many ahead. */
#define LOOK_AHEAD 16

#define RECORDS_PER_SIZE_UPDATE 1024

struct order *order_create(const struct catalog *catalog)
{
	struct order *order = NEW(struct order);

	order->catalog = catalog;
	return order;
}

void order_free(struct order *order)
{
	if (!order)
		return;
	arena_free(&order->arena);
	vec_free(&order->records);
	time_sorter_free(&order->sorter);
	free(order);
}

void order_add(struct order *order, const void *records, size_t size)
{
	for_each_record(header, records, size) {
		const size_t length = record_size(header);

		memcpy(order_reserve(order, record_time(order->catalog, header), length), header,
		       length);
	}
}

void order_add_private(struct order *order, enum private_kind kind, struct record_origin origin,
		       const void *body, size_t body_size)
{
	const struct private_head head = private_head(kind, origin, body_size);
	const size_t size = record_size(&head.header);
	u8 *room = order_reserve(order, origin.time, size);

	memset(room + size - 8, 0, 8);
	memcpy(room, &head, sizeof(head));
	if (body_size)
		memcpy(room + sizeof(head), body, body_size);
}

void order_add_loss(struct order *order, struct record_origin origin, const struct loss *loss)
{
	if (loss->count)
		order_add_private(order, PRIVATE_LOSS, origin, loss, sizeof(*loss));
}

static void close_gap(struct order *order)
{
	struct timed *records = order->records.items;

	if (!order->gone)
		return;
	order->records.count -= order->gone;
	order->sorted -= order->gone;
	memmove(records, records + order->gone, order->records.count * sizeof(*records));
	order->gone = 0;
}

void order_move(struct order *to, struct order *from)
{
	close_gap(to);
	close_gap(from);
	arena_move(&to->arena, &from->arena);
	if (!to->records.count) {
		SWAP(to->records, from->records);
	} else if (from->records.count) {
		vec_reserve(&to->records, to->records.count + from->records.count);
		memcpy(to->records.items + to->records.count, from->records.items,
		       from->records.count * sizeof(struct timed));
		to->records.count += from->records.count;
	}
	from->records.count = from->sorted = 0;
}

void order_refill(struct order *order, struct order *from)
{
	arena_refill(&order->arena, &from->arena);
}

static ALWAYS_INLINE const struct perf_event_header *take_next(struct order *order, u64 time)
{
	const struct timed *next;

	if (unlikely(order->sorted < order->records.count)) {
		close_gap(order);
		time_sort(&order->sorter, order->records.items, order->records.count);
		order->sorted = order->records.count;
	}
	if (unlikely(order->gone == order->records.count)) {
		close_gap(order);
		arena_drop_all(&order->arena);
		return NULL;
	}
	next = &order->records.items[order->gone];
	if (order->arena.oldest && unlikely(order->arena.oldest->highest_mark < next->time))
		arena_drop_below(&order->arena, next->time);
	if (unlikely(next->time > time)) {
		close_gap(order);
		return NULL;
	}
	if (likely(++order->gone + LOOK_AHEAD < order->records.count))
		record_prefetch(next[LOOK_AHEAD].item);
	return next->item;
}

const struct perf_event_header *order_next(struct order *order, u64 time)
{
	return take_next(order, time);
}

int order_release(struct order *order, u64 time, struct record_sink *sink, atomic_size_t *size,
		  struct error *err)
{
	const struct perf_event_header *header;
	struct record record;

	for (u32 count = 1; (header = take_next(order, time)); count++) {
		if (unlikely(record_parse(order->catalog, header, &record, err) ||
			     sink->put(sink, &record, err)))
			return -1;
		if (unlikely(count % RECORDS_PER_SIZE_UPDATE == 0) && size)
			*size = order_size(order);
	}
	if (size)
		*size = order_size(order);
	return 0;
}

size_t order_size(const struct order *order)
{
	return order->arena.size + (order->records.count - order->gone) * sizeof(struct timed);
}
