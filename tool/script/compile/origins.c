#include "script/compile/origins.h"

#include <ctype.h>
#include <stdio.h>

#include "base/guard.h"

#define POSITION "<stdin>:"

static size_t line_start(const char *text, size_t offset)
{
	const char *newline = memrchr(text, '\n', offset);

	return newline ? (size_t)(newline + 1 - text) : 0;
}

static void add_position(const char *name, const char *typed, size_t offset, struct out *out)
{
	u32 line = 1;

	for (size_t i = 0; i < offset; i++)
		line += typed[i] == '\n';
	out_printf(out, "%s:%u:%zu", name, line, offset - line_start(typed, offset) + 1);
}

static void add_quote(const char *typed, size_t offset, struct out *out)
{
	const size_t start = line_start(typed, offset);

	for (const char *at = typed + start; *at && *at != '\n'; at++)
		out_char(out, isspace((u8)*at) ? ' ' : *at);
	out_char(out, '\n');
	/* The further bytes of a UTF-8 character take no column. */
	for (size_t i = start; i < offset; i++)
		out_repeat(out, ' ', ((u8)typed[i] & 0xc0) != 0x80);
	out_char(out, '^');
}

void origins_point(const char *name, const char *typed, size_t offset, const char *text,
		   struct out *out)
{
	add_position(name, typed, offset, out);
	out_printf(out, "%s\n", text);
	add_quote(typed, offset, out);
}

/* A column of 0 is the start of what was typed on that line. */
static size_t typed_offset(const struct origins *origins, u64 line, u64 column)
{
	const char *source = origins->source.data, *end = source + origins->source.size,
		   *at = source;
	size_t written, found = 0;

	for (const char *newline; line > 1 && (newline = memchr(at, '\n', end - at)); line--)
		at = newline + 1;
	written = at - source + (column ? column - 1 : at < end && *at == '\t');
	vec_for_each(origin, &origins->all)
		if (origin->written <= written)
			found = origin->typed + MIN(written - origin->written, origin->size);
	return found;
}

static const char *after_line(const char *line)
{
	line = strchrnul(line, '\n');
	return line + (*line == '\n');
}

/* Under clang's quote of the source: spaces, a gutter, tildes and a caret. */
static bool is_caret_line(const char *line)
{
	return line[strspn(line, " |~")] == '^';
}

void origins_rewrite(const struct origins *origins, const char *message, struct out *out)
{
	for (const char *position; (position = strstr(message, POSITION));) {
		char *rest;
		const u64 line = strtoull(position + strlen(POSITION), &rest, 10);
		const u64 column =
			*rest == ':' && isdigit((u8)rest[1]) ? strtoull(rest + 1, &rest, 10) : 0;
		const size_t offset = typed_offset(origins, line, column);
		const char *caret = after_line(after_line(rest));

		out_bytes(out, message, position - message);
		add_position(origins->name, origins->typed, offset, out);
		message = rest;
		if (!column || !is_caret_line(caret))
			continue;
		out_bytes(out, rest, after_line(rest) - rest);
		add_quote(origins->typed, offset, out);
		message = strchrnul(caret, '\n');
	}
	out_string(out, message);
}

int origins_blame(const struct origins *origins, struct error *err)
{
	AUTO(out_free) struct out message = {};

	if (!origins)
		return -1;
	origins_rewrite(origins, err->message, &message);
	snprintf(err->message, sizeof(err->message), "%s", out_text(&message));
	return -1;
}

void origins_free(struct origins *origins)
{
	out_free(&origins->source);
	vec_free(&origins->all);
}
