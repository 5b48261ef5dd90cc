/* Frames and call chains as perf script prints them. */
#pragma once

#include "views/output.h"
#include "views/text/frame_texts.h"

/* What follows an address: " read_zero+0x47 ([kernel.kallsyms])", or what `columns` has of it. */
void text_symbol(struct output *output, u32 columns, const struct frame *frame);

/* The address, that, and on request the source line. */
void text_frame(struct output *output, u32 columns, const struct moment *moment,
		const struct frame *frame);

/* Ends the line, and adds one for each frame. */
void text_stack(struct output *output, struct frame_texts *kept, u32 columns,
		const struct moment *moment, struct stack stack);
