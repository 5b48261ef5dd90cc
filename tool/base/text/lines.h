/*
 * Formatting messages. Their arguments may come from traced processes and files, so only the format
 * decides where a line ends.
 */
#pragma once

#include "base/containers/out.h"

/* In place of %s, for text whose lines are meant: clang's messages, or what was formatted here. */
#define AS_LINES "%-s"

/* As out_printf(), with escape_text() on each other argument. Errors and notices go through it. */
PRINTF_LIKE(2) void lines_printf(struct out *out, const char *format, ...);
void lines_vprintf(struct out *out, const char *format, va_list args);
