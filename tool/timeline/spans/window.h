/*
 * A span is known only when it ends, so the stream is held back for a while, whole and in order.
 * What comes after the window can then know of a span before it meets the samples inside it.
 */
#pragma once

#include "records/stream/record.h"

/* The window holds at most this much for each second of its length. */
#define WINDOW_BYTES_PER_SECOND (64ULL << 20)

/* Both ends of a window. */
struct window_user {
	/*
	 * Sees each record on its way in, and returns whether it must wait. The others wait only to
	 * stay in order. Records before `held_since` may have gone.
	 */
	bool (*preview)(struct window_user *user, const struct record *record, u64 held_since);
	struct record_sink *sink;
};

struct window;

struct window *window_create(u64 length_ns, struct window_user *user);
struct record_sink *window_sink(struct window *window);
void window_free(struct window *window);
