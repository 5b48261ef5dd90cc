#include "timeline/spans/path/span_notes.h"

#include "base/alloc.h"
#include "base/guard.h"

/* A span is kept until it is this many times its length ago. It is then too little of any path. */
#define LENGTHS_KEPT 100

/* How far to look past the spans that are nested in the one sought. */
#define NESTED_MAX 64

struct span_note *span_note_create(u64 start, u64 end)
{
	struct span_note *note = NEW(struct span_note);

	*note = (struct span_note){ .owners = 1, .start = start, .end = end };
	return note;
}

void span_note_put(struct span_note *note)
{
	if (!note || --note->owners)
		return;
	out_free(&note->text);
	out_free(&note->json);
	free(note->payload);
	free(note);
}

static struct span_note *with_fields(struct span_note *note, const struct payload_context *context)
{
	AUTO_FREE void *payload = TAKE(note->payload);

	for (int json = 0; payload && json < 2; json++)
		payload_print(json ? &note->json : &note->text, note->schema, payload,
			      note->payload_size, context, json);
	return note;
}

static void prune(struct span_notes *notes, u64 now)
{
	notes->pruned_count = 0;
	vec_for_each(note, &notes->closed) {
		const u64 age = now - MIN((*note)->end, now);

		if (age / LENGTHS_KEPT > (*note)->end - (*note)->start)
			span_note_put(*note);
		else
			notes->closed.items[notes->pruned_count++] = *note;
	}
	notes->closed.count = notes->pruned_count;
}

void span_notes_add(struct span_notes *notes, struct span_note *note, const struct moment *moment)
{
	if (notes->closed.count > 2 * notes->pruned_count)
		prune(notes, note->end);
	note->schema = moment->record->event->schema;
	note->payload_size = moment->record->body_size;
	note->payload = xmemdup(moment->record->body, note->payload_size);
	/* An address may have another name later, or none. */
	if (note->owners > 1 || note->schema->has_symbols)
		with_fields(note, moment->context);
	vec_push(&notes->closed, note);
}

struct span_note *span_notes_find(const struct span_notes *notes, u64 time)
{
	size_t low = 0, high = notes->closed.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (notes->closed.items[middle]->end <= time)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i < MIN(notes->closed.count, low + NESTED_MAX); i++)
		if (notes->closed.items[i]->start <= time)
			return with_fields(notes->closed.items[i], NULL);
	return NULL;
}

void span_notes_free(struct span_notes *notes)
{
	vec_for_each(note, &notes->closed)
		span_note_put(*note);
	vec_free(&notes->closed);
}
