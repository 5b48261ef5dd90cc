/*
 * Not even one ring is sorted, so a merge of their heads would not do. A radix sort is stable, and
 * costs the same for each record however many rings there are.
 */
#include "timeline/order.h"

#include "base/alloc.h"
#include "base/out.h"

#define DIGIT_BITS 10
#define DIGIT_VALUES (1U << DIGIT_BITS)
#define FEW_ENTRIES 48

struct entry {
	u64 time;
	size_t offset; /* in order.bytes */
};

typedef VEC(struct entry) entry_list;

struct order {
	const struct catalog *catalog;
	struct out bytes, spare_bytes;
	entry_list entries, spare_entries;
};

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
	out_free(&order->bytes);
	out_free(&order->spare_bytes);
	vec_free(&order->entries);
	vec_free(&order->spare_entries);
	free(order);
}

void *order_reserve(struct order *order, u64 time, size_t size)
{
	void *room = out_reserve(&order->bytes, ROUND_UP(size, 8));

	vec_push(&order->entries, (struct entry){ time, order->bytes.size });
	order->bytes.size += ROUND_UP(size, 8);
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

static void insertion_sort(struct entry *entries, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		const struct entry entry = entries[i];
		size_t at = i;

		for (; at && entries[at - 1].time > entry.time; at--)
			entries[at] = entries[at - 1];
		entries[at] = entry;
	}
}

static void sort_by_digit(struct order *order, u64 earliest, u32 shift)
{
	const entry_list from = order->entries;
	size_t starts[DIGIT_VALUES] = {}, total = 0;
	struct entry *to;

	vec_reserve(&order->spare_entries, from.count);
	to = order->spare_entries.items;
	for (size_t i = 0; i < from.count; i++)
		starts[(from.items[i].time - earliest) >> shift & (DIGIT_VALUES - 1)]++;
	for (u32 digit = 0; digit < DIGIT_VALUES; digit++) {
		total += starts[digit];
		starts[digit] = total - starts[digit];
	}
	for (size_t i = 0; i < from.count; i++)
		to[starts[(from.items[i].time - earliest) >> shift & (DIGIT_VALUES - 1)]++] =
			from.items[i];
	order->entries = order->spare_entries;
	order->entries.count = from.count;
	order->spare_entries = from;
}

static void sort(struct order *order)
{
	u64 earliest = UINT64_MAX, latest = 0;
	bool sorted = true;

	if (order->entries.count <= FEW_ENTRIES) {
		insertion_sort(order->entries.items, order->entries.count);
		return;
	}
	vec_for_each(entry, &order->entries) {
		sorted &= entry->time >= latest;
		earliest = MIN(earliest, entry->time);
		latest = MAX(latest, entry->time);
	}
	for (u32 shift = 0; !sorted && shift < 64 && (latest - earliest) >> shift;
	     shift += DIGIT_BITS)
		sort_by_digit(order, earliest, shift);
}

static const struct perf_event_header *record_of(const struct order *order, size_t index)
{
	return (const void *)(order->bytes.data + order->entries.items[index].offset);
}

static void drop_first(struct order *order, size_t count)
{
	struct out kept = order->spare_bytes;

	if (!count)
		return;
	kept.size = 0;
	for (size_t i = count; i < order->entries.count; i++) {
		const struct perf_event_header *header = record_of(order, i);
		const size_t size = record_size(header);

		memcpy(out_reserve(&kept, ROUND_UP(size, 8)), header, size);
		order->entries.items[i - count] =
			(struct entry){ order->entries.items[i].time, kept.size };
		kept.size += ROUND_UP(size, 8);
	}
	order->entries.count -= count;
	order->spare_bytes = order->bytes;
	order->bytes = kept;
}

int order_release(struct order *order, u64 time, struct record_sink *sink, struct error *err)
{
	size_t done = 0;
	int result = 0;

	sort(order);
	while (!result && done < order->entries.count && order->entries.items[done].time <= time) {
		struct record record;

		result = record_parse(order->catalog, record_of(order, done++), &record, err);
		if (!result)
			result = sink->put(sink, &record, err);
	}
	drop_first(order, done);
	return result;
}

size_t order_size(const struct order *order)
{
	return order->bytes.size;
}
