/* Frames and call chains as perf script prints them. */
#pragma once

#include "views/output.h"
#include "views/text/frame_texts.h"

/* " read_zero+0x47 ([kernel.kallsyms])", or the parts of it that `columns` selects. */
void text_symbol(struct output *output, u32 columns, const struct frame *frame);

/* The address, its symbol as above, and the source line if `columns` has it. */
void text_frame(struct output *output, u32 columns, const struct moment *moment,
		const struct frame *frame);

/* Ends the line, and adds one for each frame. */
void text_stack(struct output *output, struct frame_texts *kept, u32 columns,
		const struct moment *moment, struct stack stack);
