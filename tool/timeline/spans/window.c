#include "timeline/spans/window.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/containers/arena.h"

/* How far the records of a live run may trail the clock, without changing the result. */
#define CLOCK_MARGIN_NS NS_PER_SECOND

struct held {
	struct held *next;
	struct record record;
	u64 bytes[];
};

struct window {
	struct record_sink sink;
	struct window_user *user;
	u64 length_ns;
	u64 held_since;
	u64 size, size_limit;
	struct arena arena; /* marked by arrival */
	u64 arrived, left;
	struct held *oldest, *newest;
};

/* A recording has private records that its live run had not, and must give the same result. */
static size_t counted_size(const struct held *held)
{
	return held->record.private_kind ?
		       0 :
		       sizeof(*held) + ROUND_UP(held->record.header->size, sizeof(u64));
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
	struct held *held = arena_take(&window->arena, sizeof(*held) + bytes, window->arrived++);

	*(window->oldest ? &window->newest->next : &window->oldest) = held;
	window->newest = held;
	held->next = NULL;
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

static void drop_oldest(struct window *window)
{
	window->size -= counted_size(window->oldest);
	window->oldest = window->oldest->next;
	arena_drop_below(&window->arena, ++window->left);
}

/* Hands on the records before `time`, and more if too many are held. An error stops none. */
static int release(struct window *window, u64 time, struct error *err)
{
	struct record_sink *sink = window->user->sink;
	int result = 0;

	while (window->oldest) {
		const struct held *held = window->oldest;

		if (held->record.time >= time) {
			if (window->size <= window->size_limit)
				break;
			window->held_since = MAX(window->held_since, held->record.time + 1);
		}
		result |= sink->put(sink, &held->record, err);
		drop_oldest(window);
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
	arena_free(&window->arena);
	free(window);
}
