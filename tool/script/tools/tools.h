/* The built-in tools: the scripts of examples/, which the binary carries as source. */
#pragma once

#include "base/containers/out.h"
#include "base/error.h"

struct tool {
	const char *name;
	const char *source; /* starts with a comment, whose first sentence is its summary */
};

extern const struct tool built_in_tools[];
extern const size_t built_in_tool_count;

/*
 * Whether a word of the command line stands for a tool rather than a file: it has no `/` or `.`.
 * What the current folder holds plays no part, since another user may be able to write there.
 */
bool is_tool_name(const char *word);

/* NULL if there is none. The error then suggests what may have been meant. */
const struct tool *tool_find(const char *name, struct error *err);

/* Adds a hint to the error about a missing file, if that is named like a tool. Returns -1. */
int tool_suggest_for_file(const char *path, struct error *err);

/* Each appends to `out`: one sentence without its stop, and the whole first comment. */
void tool_summarize(const struct tool *tool, struct out *out);
void tool_describe(const struct tool *tool, struct out *out);
