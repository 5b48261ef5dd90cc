/* Text for a terminal: its width and its colours. */
#pragma once

#include "base/containers/out.h"

#define COLOUR_EVENT "\033[36m"
#define COLOUR_LOSS "\033[31m"
#define COLOUR_FAINT "\033[2m"
#define COLOUR_STRONG "\033[1m"
#define COLOUR_END "\033[m"

/* In columns, or 0 if unknown. */
u32 terminal_width(int fd);

struct terminal_size {
	u32 rows, columns;
};

/* 24 by 80 if unknown. */
struct terminal_size terminal_size(int fd);

bool terminal_can_redraw(int fd);
bool terminal_allows_colour(void);

/* `size`, or less if it would split a character. `text` must be longer than that. */
size_t whole_characters(const char *text, size_t size);

/* Appends the text, or its beginning and "...", in `most` bytes and so in no more columns. */
void out_cut(struct out *out, const char *text, size_t size, size_t most);

/* Breaks each line that is wider than `width`, at a space if it can, and indents the rest. */
void terminal_fit(struct out *text, u32 width);
