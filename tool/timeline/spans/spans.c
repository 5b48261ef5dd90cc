#include "timeline/spans/spans.h"

#include "base/alloc.h"

static void push_unopened(struct spans *spans, struct span *span)
{
	size_t at = spans->unopened.count;
	struct span **heap;

	vec_push(&spans->unopened, span);
	heap = spans->unopened.items;
	for (; at && heap[(at - 1) / 2]->start > span->start; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = span;
}

void spans_add(struct spans *spans, const struct span *span)
{
	struct span *copy = spans->unused;

	if (copy)
		spans->unused = copy->next;
	else
		copy = NEW(struct span);
	*copy = *span;
	*(spans->oldest ? &spans->newest->next : &spans->oldest) = copy;
	spans->newest = copy;
	push_unopened(spans, copy);
}

struct span *spans_next_to_open(struct spans *spans, u64 time)
{
	struct span **heap = spans->unopened.items, *first, *last;
	size_t at = 0, count;

	if (!spans->unopened.count || heap[0]->start > time)
		return NULL;
	first = heap[0];
	count = --spans->unopened.count;
	last = heap[count];
	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && heap[child + 1]->start < heap[child]->start;
		if (last->start <= heap[child]->start)
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

void spans_remove_oldest(struct spans *spans)
{
	struct span *span = spans->oldest;

	intern_free(&span->tally);
	spans->oldest = span->next;
	span->next = spans->unused;
	spans->unused = span;
}

void spans_free(struct spans *spans)
{
	while (spans->oldest)
		spans_remove_oldest(spans);
	while (spans->unused) {
		struct span *span = spans->unused;

		spans->unused = span->next;
		free(span);
	}
	vec_free(&spans->unopened);
}
