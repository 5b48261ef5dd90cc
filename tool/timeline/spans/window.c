#include "timeline/spans/window.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define BLOCK_SIZE (1U << 20)

/* How far the records of a live run may trail the clock, without changing the result. */
#define CLOCK_MARGIN_NS NS_PER_SECOND

struct held {
	struct record record;
	size_t size; /* with the bytes */
	u64 bytes[];
};

struct block {
	struct block *next;
	size_t first, end, capacity;
	char data[];
};

struct window {
	struct record_sink sink;
	struct window_user *user;
	u64 length_ns;
	u64 held_since;
	u64 size, size_limit;
	struct block *oldest, *newest, *spare;
};

/* A recording has private records that its live run had not, and must give the same result. */
static size_t counted_size(const struct held *held)
{
	return held->record.private_kind ? 0 : held->size;
}

static struct held *make_room(struct window *window, size_t size)
{
	struct block *block = window->newest;

	if (!block || block->capacity - block->end < size) {
		if (window->spare && size <= BLOCK_SIZE) {
			block = window->spare;
			window->spare = NULL;
		} else {
			block = xmalloc(sizeof(*block) + MAX(size, BLOCK_SIZE));
		}
		*block = (struct block){ .capacity = MAX(size, BLOCK_SIZE) };
		*(window->newest ? &window->newest->next : &window->oldest) = block;
		window->newest = block;
	}
	block->end += size;
	return (struct held *)(block->data + block->end - size);
}

static const void *moved(const void *pointer, const struct record *from, const struct held *to)
{
	if (!pointer)
		return NULL;
	return (const char *)to->bytes + ((const char *)pointer - (const char *)from->header);
}

static void hold(struct window *window, const struct record *record)
{
	const size_t bytes = record_size(record->header);
	const size_t size = sizeof(struct held) + ROUND_UP(bytes, sizeof(u64));
	struct held *held = make_room(window, size);

	held->size = size;
	memcpy(held->bytes, record->header, bytes);
	held->record = *record;
	held->record.header = moved(record->header, record, held);
	held->record.body = moved(record->body, record, held);
	held->record.callchain = moved(record->callchain, record, held);
	held->record.user_stack = moved(record->user_stack, record, held);
	held->record.user_regs = moved(record->user_regs, record, held);
	held->record.read_values = moved(record->read_values, record, held);
	window->size += counted_size(held);
}

static void drop_oldest(struct window *window, const struct held *held)
{
	struct block *block = window->oldest;

	window->size -= counted_size(held);
	block->first += held->size;
	if (block->first < block->end)
		return;
	window->oldest = block->next;
	if (!window->oldest)
		window->newest = NULL;
	free(window->spare);
	window->spare = block;
}

/* Hands on the records before `time`, and more if too many are held. An error stops none. */
static int release(struct window *window, u64 time, struct error *err)
{
	struct record_sink *sink = window->user->sink;
	int result = 0;

	while (window->oldest) {
		const struct held *held =
			(const void *)(window->oldest->data + window->oldest->first);

		if (held->record.time >= time) {
			if (window->size <= window->size_limit)
				break;
			window->held_since = MAX(window->held_since, held->record.time + 1);
		}
		result |= sink->put(sink, &held->record, err);
		drop_oldest(window, held);
	}
	return result;
}

static u64 earlier_by(u64 time, u64 ns)
{
	return time > ns ? time - ns : 0;
}

static int put(struct record_sink *sink, const struct record *record, struct error *err)
{
	struct window *window = container_of(sink, struct window, sink);
	const u64 horizon = earlier_by(record->time, window->length_ns);
	struct window_user *user = window->user;
	int result;

	window->held_since = MAX(window->held_since, horizon);
	result = release(window, horizon, err);
	if (!user->preview(user, record, window->held_since) && !window->oldest)
		return result | user->sink->put(user->sink, record, err);
	hold(window, record);
	return result;
}

static int flush(struct record_sink *sink, u64 now, struct error *err)
{
	struct window *window = container_of(sink, struct window, sink);
	struct record_sink *next = window->user->sink;

	if (release(window, earlier_by(now, window->length_ns + CLOCK_MARGIN_NS), err))
		return -1;
	return next->flush(next, now, err);
}

static int finish(struct record_sink *sink, struct error *err)
{
	struct window *window = container_of(sink, struct window, sink);
	struct record_sink *next = window->user->sink;
	int result;

	window->size_limit = 0;
	result = release(window, UINT64_MAX, err);
	return result | next->finish(next, err);
}

struct window *window_create(u64 length_ns, struct window_user *user)
{
	struct window *window = NEW(struct window);

	window->sink = (struct record_sink){ .put = put, .flush = flush, .finish = finish };
	window->user = user;
	window->length_ns = length_ns;
	window->size_limit =
		ROUND_UP(length_ns, NS_PER_SECOND) / NS_PER_SECOND * WINDOW_BYTES_PER_SECOND;
	return window;
}

struct record_sink *window_sink(struct window *window)
{
	return &window->sink;
}

void window_free(struct window *window)
{
	if (!window)
		return;
	while (window->oldest) {
		struct block *block = window->oldest;

		window->oldest = block->next;
		free(block);
	}
	free(window->spare);
	free(window);
}
