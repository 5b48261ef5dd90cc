/* A record is copied once, into a chunk, which is used again when all its records have left. */
#include "timeline/order/order.h"

#include <string.h>

#include "base/alloc.h"
#include "timeline/order/time_sort.h"

#define CHUNK_SIZE (128U << 10)

/* How many records ahead the next ones are fetched: in order, they lie all over memory. */
#define LOOK_AHEAD 8

struct chunk {
	struct chunk *next;
	u64 latest; /* of its records */
	size_t size;
	u64 bytes[];
};

struct order {
	const struct catalog *catalog;
	VEC(struct timed) records;
	struct time_sorter sorter;
	struct chunk *chunks; /* in use; the first is being filled */
	size_t room;	      /* in that one */
	size_t chunks_size;
	struct chunk *spare_chunks;
};

struct order *order_create(const struct catalog *catalog)
{
	struct order *order = NEW(struct order);

	order->catalog = catalog;
	return order;
}

static void free_chunks(struct chunk *chunk)
{
	for (struct chunk *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
}

void order_free(struct order *order)
{
	if (!order)
		return;
	free_chunks(order->chunks);
	free_chunks(order->spare_chunks);
	vec_free(&order->records);
	time_sorter_free(&order->sorter);
	free(order);
}

static void add_chunk(struct order *order, size_t least)
{
	const size_t size = MAX(least, CHUNK_SIZE);
	struct chunk *chunk = size == CHUNK_SIZE ? order->spare_chunks : NULL;

	if (chunk)
		order->spare_chunks = chunk->next;
	else
		chunk = xmalloc(sizeof(*chunk) + size);
	*chunk = (struct chunk){ .next = order->chunks, .size = size };
	order->chunks = chunk;
	order->chunks_size += size;
	order->room = size;
}

void order_borrow(struct order *order, u64 time, const struct perf_event_header *header)
{
	vec_push(&order->records, (struct timed){ time, header });
}

void *order_reserve(struct order *order, u64 time, size_t size)
{
	struct chunk *chunk;
	void *room;

	size = ROUND_UP(size, sizeof(u64));
	if (unlikely(size > order->room))
		add_chunk(order, size);
	chunk = order->chunks;
	room = (u8 *)chunk->bytes + chunk->size - order->room;
	order->room -= size;
	chunk->latest = MAX(chunk->latest, time);
	order_borrow(order, time, room);
	return room;
}

void order_add(struct order *order, const void *records, size_t size)
{
	for (size_t at = 0, length; at < size; at += length) {
		const struct perf_event_header *header = (const void *)((const u8 *)records + at);

		length = record_size(header);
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

/* The records are sorted. */
static void drop_first(struct order *order, size_t count)
{
	struct timed *records = order->records.items;

	order->records.count -= count;
	memmove(records, records + count, order->records.count * sizeof(*records));
	for (struct chunk **link = &order->chunks, *chunk; (chunk = *link);) {
		if (order->records.count && chunk->latest >= records->time) {
			link = &chunk->next;
			continue;
		}
		if (chunk == order->chunks)
			order->room = 0;
		*link = chunk->next;
		order->chunks_size -= chunk->size;
		if (chunk->size == CHUNK_SIZE) {
			chunk->next = order->spare_chunks;
			order->spare_chunks = chunk;
		} else {
			free(chunk);
		}
	}
}

int order_release(struct order *order, u64 time, struct record_sink *sink, struct error *err)
{
	struct timed *records = order->records.items;
	size_t due, done = 0;
	int result = 0;

	if (!order->records.count)
		return 0;
	time_sort(&order->sorter, records, order->records.count);
	due = timed_count_until(records, order->records.count, time);
	while (!result && done < due) {
		struct record record;

		if (done + LOOK_AHEAD < due)
			record_prefetch(records[done + LOOK_AHEAD].item);
		result = record_parse(order->catalog, records[done++].item, &record, err);
		if (!result)
			result = sink->put(sink, &record, err);
	}
	drop_first(order, done);
	return result;
}

size_t order_size(const struct order *order)
{
	return order->chunks_size + order->records.count * sizeof(struct timed);
}
