#include "timeline/spans/spans.h"

#include "base/alloc.h"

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
	heap_push(&spans->unopened, (struct heap_entry){ .key = copy->start, .item = copy });
}

struct span *spans_next_to_open(struct spans *spans, u64 time)
{
	if (!spans->unopened.count || spans->unopened.items[0].key > time)
		return NULL;
	return heap_pop(&spans->unopened);
}

struct span_note *span_note_of(struct span *span)
{
	if (!span->note)
		span->note = span_note_create(span->start, span->start + span->duration);
	return span->note;
}

void spans_remove_oldest(struct spans *spans)
{
	struct span *span = spans->oldest;

	intern_free(&span->tally);
	span_note_put(span->note);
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
