/* The stacks and sources that journals refer to by number, each stored once. */
#pragma once

#include "base/containers/intern.h"
#include "timeline/moment.h"
#include "timeline/spans/threads/first_samples.h"

#define KNOWN_FRAME_BITS 13

/* What the samples of one thread and event usually share. Its padding must be zero. */
struct journal_source {
	const struct event *event; /* NULL for a slice */
	u64 addr;
	u32 pid, tid;
	char comm[THREAD_NAME_SIZE];
	u32 misc;
	u32 body_size;
	u8 body[]; /* a sample's, or a slice's struct wait_cause, or nothing */
};

struct dictionary {
	struct intern names, frames, stacks, sources;
	size_t size; /* of those, in bytes */

	struct numbered_frame {
		u64 serial;
		u32 index, variant;
	} known[1 << KNOWN_FRAME_BITS];
	struct out key;
	VEC(struct frame) unpacked;
};

/* Stack 0 is the empty one. */
struct dictionary *dictionary_create(void);

u32 dictionary_add_stack(struct dictionary *dictionary, struct stack stack);

/* `body` has source->body_size bytes. */
u32 dictionary_add_source(struct dictionary *dictionary, const struct journal_source *source,
			  const void *body);

/* Valid until the next call. */
struct stack dictionary_stack(struct dictionary *dictionary, u32 index);

const struct journal_source *dictionary_source(const struct dictionary *dictionary, u32 index);

/* These copy an entry, and return its new number. All calls on `from` must have the same `to`. */
u32 dictionary_move_stack(struct dictionary *to, struct dictionary *from, u32 index);
u32 dictionary_move_source(struct dictionary *to, struct dictionary *from, u32 index);

void dictionary_free(struct dictionary *dictionary);
