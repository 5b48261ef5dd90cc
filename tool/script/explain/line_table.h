/* From an instruction of a compiled object back to the script's source. */
#pragma once

#include "base/containers/out.h"

struct bpf_object;

struct script_line {
	const char *file, *text; /* the text may be empty */
	u32 number;
};

struct line_table;

/* NULL if the object has no line information. `object` must outlive the table. */
struct line_table *line_table_open(const struct bpf_object *object, const struct out *image);

/*
 * The script's line for an instruction, counted from the start of `function`. For code that was
 * inlined from the tool's headers, that is the line of the call. False past the function's end.
 */
bool line_table_at(struct line_table *table, const char *function, u32 instruction,
		   struct script_line *line);

/* Finds the line whose text is `text`. Unless `number` is 0, the line number must match too. */
bool line_table_find(const struct line_table *table, const char *text, u32 number,
		     struct script_line *line);

void line_table_close(struct line_table *table);
