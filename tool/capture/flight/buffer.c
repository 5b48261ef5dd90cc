#include "capture/flight/buffer.h"

#include "base/alloc.h"

static u64 memory_of(const struct chunk *chunk)
{
	return sizeof(*chunk) + chunk->size + 6 * sizeof(void *);
}

void chunk_buffer_seal(struct chunk_buffer *buffer, struct chunk_head next)
{
	struct chunk *chunk = NEW(struct chunk);

	atomic_init(&chunk->owners, 1);
	chunk->head = buffer->head;
	chunk->head.end = next.start;
	chunk->size = buffer->open.size;
	chunk->records = xreallocarray(buffer->open.data, chunk->size, 1);
	vec_push(&buffer->sealed, chunk);
	buffer->size += memory_of(chunk);
	buffer->total += memory_of(chunk);
	buffer->head = next;

	/* The next is likely to be about as large, and growing would copy it. */
	buffer->open = (struct out){};
	prefault(out_reserve(&buffer->open, chunk->size + chunk->size / 8), chunk->size);
}

const struct chunk *chunk_buffer_oldest(const struct chunk_buffer *buffer)
{
	return buffer->first < buffer->sealed.count ? buffer->sealed.items[buffer->first] : NULL;
}

void chunk_buffer_drop_oldest(struct chunk_buffer *buffer)
{
	chunk_list *sealed = &buffer->sealed;

	buffer->size -= memory_of(sealed->items[buffer->first]);
	chunk_put(sealed->items[buffer->first++]);
	if (buffer->first <= sealed->count / 2)
		return;
	sealed->count -= buffer->first;
	memmove(sealed->items, sealed->items + buffer->first, sealed->count * sizeof(void *));
	buffer->first = 0;
}

const struct chunk_head *chunk_buffer_at(const struct chunk_buffer *buffer, u64 time)
{
	const struct chunk_head *head = &buffer->head;

	for (size_t i = buffer->sealed.count; i > buffer->first && head->start > time; i--)
		head = &buffer->sealed.items[i - 1]->head;
	return head;
}

void chunk_buffer_share(const struct chunk_buffer *buffer, chunk_list *list)
{
	for (size_t i = buffer->first; i < buffer->sealed.count; i++) {
		buffer->sealed.items[i]->owners++;
		vec_push(list, buffer->sealed.items[i]);
	}
}

void chunk_put(struct chunk *chunk)
{
	if (!chunk || --chunk->owners)
		return;
	free(chunk->records);
	free(chunk);
}

void chunk_buffer_free(struct chunk_buffer *buffer)
{
	while (chunk_buffer_oldest(buffer))
		chunk_buffer_drop_oldest(buffer);
	vec_free(&buffer->sealed);
	out_free(&buffer->open);
}
