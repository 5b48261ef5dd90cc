/* The spans that a thread was in, for when its time turns up on another thread's critical path. */
#pragma once

#include "timeline/moment.h"

/* It is shared with paths. Its fields are empty until the span has closed and a path has it. */
struct span_note {
	u32 owners;
	u64 start, end;
	struct out text, json;

	/* The fields until then: few spans turn up on a path, and formatting is slow. */
	const struct schema *schema;
	void *payload;
	u32 payload_size;
};

/* One thread's closed spans, by their ends. All zeroes is an empty one. */
struct span_notes {
	VEC(struct span_note *) closed;
	size_t pruned_count;
};

struct span_note *span_note_create(u64 start, u64 end);
void span_note_put(struct span_note *note); /* which may be NULL */

/* Takes over the caller's share of the note, and fills it in from the span's record. */
void span_notes_add(struct span_notes *notes, struct span_note *note, const struct moment *moment);

/* The innermost that holds `time`, with its fields; or NULL. */
struct span_note *span_notes_find(const struct span_notes *notes, u64 time);

void span_notes_free(struct span_notes *notes);
