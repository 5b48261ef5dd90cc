/* The same few frames make up most stacks. This keeps each as it was last printed. */
#pragma once

#include "base/out.h"
#include "symbols/dso.h"

#define FRAME_TEXT_BITS 12
#define FRAME_TEXT_SIZE 224
#define FRAME_TEXT_STEP 32

struct frame_text {
	u64 address;
	const char *symbol, *dso;
	u32 epoch;
	u16 style; /* the caller's, for the ways in which one frame can be printed */
	u16 size;
	char text[FRAME_TEXT_SIZE];
};

/* All zeroes is an empty one. */
struct frame_texts {
	struct frame_text slots[1 << FRAME_TEXT_BITS];
};

static inline struct frame_text *frame_text_slot(struct frame_texts *texts,
						 const struct frame *frame)
{
	return &texts->slots[frame->address * 0x9e3779b97f4a7c15ULL >> (64 - FRAME_TEXT_BITS)];
}

/* Appends the frame's text, if it is kept. `epoch` is that of the frame's moment. */
static inline bool frame_texts_recall(struct frame_texts *texts, struct out *out,
				      const struct frame *frame, u32 epoch, u16 style)
{
	const struct frame_text *kept = frame_text_slot(texts, frame);
	const size_t size = kept->size;
	char *at;

	if (unlikely(kept->address != frame->address || kept->symbol != frame->symbol ||
		     kept->dso != frame->dso || kept->epoch != epoch || kept->style != style ||
		     !epoch || frame->inlined))
		return false;
	at = out_reserve(out, FRAME_TEXT_SIZE);
	for (size_t done = 0; done < size; done += FRAME_TEXT_STEP)
		memcpy(at + done, kept->text + done, FRAME_TEXT_STEP);
	out->size += size;
	return true;
}

/* Keeps what was appended since out->size was `start`. */
static inline void frame_texts_keep(struct frame_texts *texts, const struct out *out, size_t start,
				    const struct frame *frame, u32 epoch, u16 style)
{
	struct frame_text *kept = frame_text_slot(texts, frame);

	/* JIT code gets its names without a record. */
	if (!epoch || out->size - start > FRAME_TEXT_SIZE || frame->inlined ||
	    (frame->file && frame->file->jit.pid))
		return;
	kept->address = frame->address;
	kept->symbol = frame->symbol;
	kept->dso = frame->dso;
	kept->epoch = epoch;
	kept->style = style;
	kept->size = out->size - start;
	memcpy(kept->text, out->data + start, kept->size);
}
