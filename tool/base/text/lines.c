#include "base/text/lines.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "base/text/text.h"

/* How much of the text comes from the format before `end`. */
static size_t length_before(const char *format, const char *end, va_list args)
{
	AUTO_FREE char *start = xstrndup(format, end - format);
	va_list copy;
	int length;

	va_copy(copy, args);
	length = vsnprintf(NULL, 0, start, copy);
	va_end(copy);
	return MAX(length, 0);
}

void lines_vprintf(struct out *out, const char *format, va_list args)
{
	AUTO(out_free) struct out text = {};
	size_t done = 0;

	out_vprintf(&text, format, args);
	if (!text.size)
		return;
	for (const char *at = format; *at; at += 1 + starts_with(at, "%%")) {
		const size_t size = starts_with(at, AS_LINES) ? strlen(AS_LINES) : *at == '\n';
		size_t start, end;

		if (!size)
			continue;
		start = length_before(format, at, args);
		end = length_before(format, at + size, args);
		escape_text(out, text.data + done, start - done);
		escape_lines(out, text.data + start, end - start);
		done = end;
	}
	escape_text(out, text.data + done, text.size - done);
}

void lines_printf(struct out *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	lines_vprintf(out, format, args);
	va_end(args);
}
