/* A cache of printed frames, since the same few frames make up most stacks. */
#pragma once

#include "base/containers/out.h"
#include "symbols/frame.h"

#define FRAME_TEXT_BITS 11
#define FRAME_TEXT_SIZE 240
#define FRAME_TEXT_STEP 48

struct frame_text {
	u64 serial;
	u32 style; /* part of the key, for a caller that prints frames in several ways */
	u32 size;
	char text[FRAME_TEXT_SIZE];
};

/* All zeroes is an empty one. */
struct frame_texts {
	struct frame_text slots[1 << FRAME_TEXT_BITS];
};

/* Appends the frame's text, if it is kept. */
static inline bool frame_texts_recall(const struct frame_texts *texts, struct out *out,
				      const struct frame *frame, u32 style)
{
	const struct frame_text *kept = &texts->slots[frame_slot(frame, FRAME_TEXT_BITS)];
	const size_t size = kept->size;
	char *at;

	if (unlikely(kept->serial != frame->serial || kept->style != style || !frame->serial))
		return false;
	at = out_reserve(out, FRAME_TEXT_SIZE);
	memcpy(at, kept->text, 2 * FRAME_TEXT_STEP);
	for (size_t done = 2 * FRAME_TEXT_STEP; done < size; done += FRAME_TEXT_STEP)
		memcpy(at + done, kept->text + done, FRAME_TEXT_STEP);
	out->size += size;
	return true;
}

/* Keeps what was appended since out->size was `start`. */
static inline void frame_texts_keep(struct frame_texts *texts, const struct out *out, size_t start,
				    const struct frame *frame, u32 style)
{
	struct frame_text *kept = &texts->slots[frame_slot(frame, FRAME_TEXT_BITS)];

	if (out->size - start > FRAME_TEXT_SIZE)
		return;
	kept->serial = frame->serial;
	kept->style = style;
	kept->size = out->size - start;
	memcpy(kept->text, out->data + start, kept->size);
}
