/* The text of one printf, from its compiled format and the arguments that were sent. */
#pragma once

#include "records/printf/print_format.h"

/*
 * The stencil prints the text without its final newline, or that as a JSON string. Its context is
 * a struct value that holds the arguments.
 */
void print_format_make_stencil(const struct print_format *format, bool json,
			       struct stencil *stencil);

/* The same text, for a payload too short to hold the arguments. */
void print_format_without_arguments(struct out *out, const struct print_format *format, bool json);
