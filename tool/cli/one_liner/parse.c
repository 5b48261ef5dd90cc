#include "cli/one_liner/parse.h"

#include <ctype.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "script/compile/origins.h"

#define SPACES " \t\r\n\f\v"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static bool is_word_letter(char c)
{
	return isalnum((u8)c) || c == '_';
}

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static int depth_change(char c)
{
	return is_one_of(c, "([{") - is_one_of(c, ")]}");
}

int one_liner_blame(const struct one_liner *liner, size_t offset, struct error *err)
{
	AUTO_FREE char *text = xasprintf(": %s", err->message);
	AUTO(out_free) struct out message = {};

	origins_point(ONE_LINER_NAME, liner->typed, offset, text, &message);
	snprintf(err->message, sizeof(err->message), "%s", out_text(&message));
	return -1;
}

static int refuse(const struct one_liner *liner, size_t offset, const char *why, struct error *err)
{
	fail_usage(err, "%s", why);
	error_hint(err, "the form is -x 'PROBE { STATEMENTS } ...'");
	return one_liner_blame(liner, offset, err);
}

/* The length of the comment that starts here, or 0. */
static size_t comment_size(const char *at)
{
	const char *end = starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;

	if (starts_with(at, "//"))
		return strcspn(at, "\n");
	return end ? (size_t)(end + 2 - at) : 0;
}

static size_t skip_blanks(struct one_liner *liner, size_t at)
{
	for (size_t size;
	     (size = strspn(liner->code + at, SPACES) ?: comment_size(liner->code + at));
	     at += size)
		memset(liner->code + at, ' ', size);
	return at;
}

/* Leaves *at on the closing quote. */
static int blank_literal(struct one_liner *liner, size_t *at, struct error *err)
{
	const size_t start = (*at)++;
	char *code = liner->code;

	while (code[*at] && code[*at] != code[start] && code[*at] != '\n') {
		if (code[*at] == '\\' && code[*at + 1])
			code[(*at)++] = ' ';
		code[(*at)++] = ' ';
	}
	return code[*at] == code[start] ? 0 : refuse(liner, start, "this quote is not closed", err);
}

/* Moves *at from an opening bracket to the one that closes it. */
static int scan_brackets(struct one_liner *liner, size_t *at, struct error *err)
{
	VEC(size_t) open = {};
	int result = 0;

	for (; !result; *at = skip_blanks(liner, *at + 1)) {
		const char c = liner->code[*at];

		if (c == '"' || c == '\'') {
			result = blank_literal(liner, at, err);
		} else if (depth_change(c) > 0) {
			vec_push(&open, *at);
		} else if (open.count && (!c || depth_change(c) < 0)) {
			const size_t opening = open.items[--open.count];

			if (c != strchr("()[]{}", liner->code[opening])[1])
				result = refuse(liner, opening, "this bracket is not closed", err);
		}
		if (result || !open.count)
			break;
	}
	vec_free(&open);
	return result;
}

/* As HIST(...), `u64 total` or `struct {` begin. No probe does. */
static bool starts_declaration(const char *at)
{
	const char *end = at, *next;

	while (is_word_letter(*end))
		end++;
	next = end + strspn(end, SPACES);
	if (end == at)
		return false;
	if (*next == '(')
		return at + strspn(at, CAPITALS) == end;
	if (*next == '{')
		return starts_with(at, "struct") ? end - at == 6 :
						   starts_with(at, "enum") && end - at == 4;
	return next > end && (is_word_letter(*next) || *next == '*');
}

/* It ends with a semicolon, or with the body of a function. */
static int parse_declaration(struct one_liner *liner, size_t *at, struct error *err)
{
	const size_t start = *at;

	for (char last = 0; liner->code[*at] != ';'; *at = skip_blanks(liner, *at + 1)) {
		const char c = liner->code[*at];

		if (!c)
			return refuse(liner, start, "this declaration has no ; at its end", err);
		if ((c == '"' || c == '\'') && blank_literal(liner, at, err))
			return -1;
		if (depth_change(c) > 0 && scan_brackets(liner, at, err))
			return -1;
		if (c == '{' && last == ')')
			break;
		last = liner->code[*at];
	}
	vec_push(&liner->declarations, (struct extent){ start, ++*at });
	return 0;
}

static struct extent trim(const char *text, struct extent extent)
{
	while (extent.start < extent.end && isspace((u8)text[extent.start]))
		extent.start++;
	while (extent.end > extent.start && isspace((u8)text[extent.end - 1]))
		extent.end--;
	return extent;
}

/*
 * Where the probe that starts here ends: at a comma, at the block's brace, at a comment, or with
 * the text. A C++ or Rust name may have commas and braces, as in f(int, int)::{lambda()#1}, and an
 * event's terms have commas. A comment needs a space before it, or it would be part of a pattern.
 */
static size_t probe_end(const char *typed, size_t start)
{
	bool in_terms = false;
	int depth = 0, angles = 0;
	size_t at;

	for (at = start; typed[at]; at++) {
		const char c = typed[at];
		const bool is_nested = depth > 0 || (at > start && is_one_of(typed[at - 1], ":<"));

		if ((c == '{' && !is_nested) || (c == ',' && !depth && angles <= 0 && !in_terms))
			break;
		if (isspace((u8)c) && comment_size(typed + at + 1))
			break;
		depth = MAX(depth + depth_change(c), 0);
		angles += (c == '<') - (c == '>');
		in_terms = c == '=' || (in_terms && c != '/');
	}
	return at;
}

static int parse_block(struct one_liner *liner, size_t *at, struct error *err)
{
	struct block *block;

	vec_push(&liner->blocks, (struct block){});
	block = vec_last(&liner->blocks);
	do {
		const size_t start = skip_blanks(liner, *at), end = probe_end(liner->typed, start);
		const struct extent probe = trim(liner->typed, (struct extent){ start, end });

		*at = skip_blanks(liner, end);
		if (probe.start == probe.end)
			return refuse(liner, end, "a probe is missing here", err);
		if (!is_one_of(liner->typed[*at], ",{"))
			return refuse(liner, probe.start, "no { STATEMENTS } follow this probe",
				      err);
		vec_push(&block->probes, probe);
	} while (liner->typed[*at] == ',' && ++*at);
	block->body.start = *at + 1;
	if (scan_brackets(liner, at, err))
		return -1;
	block->body.end = (*at)++;
	return 0;
}

int one_liner_parse(const char *typed, struct one_liner *liner, struct error *err)
{
	*liner = (struct one_liner){ typed, .code = xstrdup(typed) };
	for (size_t at = skip_blanks(liner, 0); typed[at]; at = skip_blanks(liner, at)) {
		if (typed[at] == ';') {
			at++;
		} else if (typed[at] == '#') {
			vec_push(&liner->declarations,
				 (struct extent){ at, at + strcspn(typed + at, "\n") });
			at = vec_last(&liner->declarations)->end;
		} else if (starts_declaration(typed + at) ? parse_declaration(liner, &at, err) :
							    parse_block(liner, &at, err)) {
			return -1;
		}
	}
	return liner->blocks.count ? 0 : refuse(liner, strlen(typed), "there is no probe", err);
}

void one_liner_free(struct one_liner *liner)
{
	vec_for_each(block, &liner->blocks)
		vec_free(&block->probes);
	vec_free(&liner->blocks);
	vec_free(&liner->declarations);
	free(liner->code);
}

void one_liner_split(const struct one_liner *liner, struct extent whole, char separator,
		     extent_list *pieces)
{
	struct extent piece = { whole.start, whole.start };

	for (int depth = 0; piece.end < whole.end; piece.end++) {
		depth += depth_change(liner->code[piece.end]);
		if (depth || liner->code[piece.end] != separator)
			continue;
		vec_push(pieces, trim(liner->code, piece));
		piece.start = piece.end + 1;
	}
	piece = trim(liner->code, piece);
	if (piece.start < piece.end)
		vec_push(pieces, piece);
}

bool one_liner_next_word(const struct one_liner *liner, size_t *at, size_t end, struct extent *word)
{
	do {
		while (*at < end && !is_word_letter(liner->code[*at]))
			++*at;
		word->start = *at;
		while (*at < end && is_word_letter(liner->code[*at]))
			++*at;
		word->end = *at;
	} while (word->start < end && isdigit((u8)liner->code[word->start]));
	return word->start < word->end;
}

bool one_liner_arguments(const struct one_liner *liner, size_t at, struct extent *inside)
{
	at += strspn(liner->code + at, SPACES);
	if (liner->code[at] != '(')
		return false;
	inside->start = at + 1;
	for (int depth = 0; liner->code[at] && (depth += depth_change(liner->code[at]));)
		at++;
	inside->end = at;
	return true;
}

bool one_liner_is_choice_of_literals(const struct one_liner *liner, struct extent extent)
{
	const char *code = liner->code;

	while (extent.start < extent.end && code[extent.start] == '(' &&
	       code[extent.end - 1] == ')')
		extent = trim(code, (struct extent){ extent.start + 1, extent.end - 1 });
	return extent.start < extent.end && code[extent.end - 1] == '"' &&
	       memchr(code + extent.start, '?', extent.end - extent.start);
}

/* What is in brackets names members, parameters or aggregates, except in PARAM(). */
char *one_liner_globals(const struct one_liner *liner)
{
	AUTO(out_free) struct out globals = {};

	vec_for_each(declaration, &liner->declarations) {
		const char *code = liner->code + declaration->start;
		const int deepest = starts_with(code, "PARAM");

		for (int depth = 0; code < liner->code + declaration->end; code++) {
			depth += depth_change(*code);
			out_char(&globals, depth <= deepest ? *code : ' ');
		}
		out_char(&globals, '\n');
	}
	return xstrdup(out_text(&globals));
}

char *one_liner_text(const struct one_liner *liner, struct extent extent)
{
	return xstrndup(liner->typed + extent.start, extent.end - extent.start);
}
