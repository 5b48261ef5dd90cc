/* The rows of the --slowest report, as lines that fit a terminal. */
#pragma once

#include "views/slow/account.h"

struct lines {
	struct out *out;
	u32 width;

	/* Of the current row. */
	size_t start; /* of its last line, in `out` */
	u32 indent;
	bool has_wrapped;
};

/* Starts a row with `amount`, which is right-aligned, and indents what follows by `level`. */
void lines_start(struct lines *lines, const char *amount, u32 level);

/* Starts a row that has no amount. Its later lines are indented by `indent`. */
void lines_start_plain(struct lines *lines, u32 indent);

/* Adds all of `text`, on as many lines as it takes. */
void lines_fold(struct lines *lines, const struct out *text);

/* What the row's activity was, such as "blocked on the disk", or who its waker was. */
void lines_describe(struct lines *lines, const struct account_row *row);

/* Ends the row with as many callers as fit on it and on one more line. "?" is unnamed ones. */
void lines_end(struct lines *lines, struct place place);

const char *state_word(enum thread_state state);
