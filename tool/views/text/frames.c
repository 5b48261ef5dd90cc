#include "views/text/frames.h"

#include "views/terminal.h"

#define ADDRESS_WIDTH 16

static inline void put_name(struct out *out, const char *name)
{
	if (name)
		escape_name(out, name);
	else
		out_string(out, "[unknown]");
}

void text_symbol(struct output *output, u32 columns, const struct frame *frame)
{
	struct out *out = &output->buffer;

	if (columns & COLUMN_SYM) {
		out_char(out, ' ');
		put_name(out, frame->symbol);
		if (frame->symbol && frame->address && (columns & COLUMN_SYMOFF)) {
			out_string(out, "+0x");
			out_hex(out, frame->offset);
		}
	}
	if (columns & COLUMN_DSO) {
		output_colour(output, out, COLOUR_FAINT);
		out_string(out, " (");
		put_name(out, frame->inlined ? "inlined" : frame->dso);
		out_char(out, ')');
		output_colour(output, out, COLOUR_END);
	}
}

void text_frame(struct output *output, u32 columns, const struct moment *moment,
		const struct frame *frame)
{
	struct out *out = &output->buffer;
	const char *line;

	out_hex_in(out, frame->address, ADDRESS_WIDTH, ' ');
	text_symbol(output, columns, frame);
	line = columns & COLUMN_SRCLINE ? machine_srcline(moment->machine, frame) : NULL;
	if (line) {
		out_string(out, "\n  ");
		escape_name(out, line);
	}
}

void text_stack(struct output *output, struct frame_texts *kept, u32 columns,
		const struct moment *moment, struct stack stack)
{
	/* Not cached with source lines: a leaf and a caller at one address have different ones. */
	const bool keeps = !(columns & COLUMN_SRCLINE);
	const u32 style = columns & (COLUMN_SYM | COLUMN_SYMOFF | COLUMN_DSO);
	struct out *out = &output->buffer;

	out_char(out, '\n');
	for (u32 i = 0; i < stack.depth; i++)
		__builtin_prefetch(&kept->slots[frame_slot(&stack.frames[i], FRAME_TEXT_BITS)]);
	for (const struct frame *frame = stack.frames; stack.depth--; frame++) {
		const size_t start = out->size;

		if (keeps && frame_texts_recall(kept, out, frame, style))
			continue;
		out_char(out, '\t');
		text_frame(output, columns, moment, frame);
		out_char(out, '\n');
		if (keeps)
			frame_texts_keep(kept, out, start, frame, style);
	}
}
