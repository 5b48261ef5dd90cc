#include "script/explain/diagnostics.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/containers/out.h"
#include "base/guard.h"
#include "base/text/lines.h"
#include "base/text/notice_once.h"
#include "base/text/text.h"
#include "bpftrace-lite/names_abi.h"
#include "script/compile/headers.h"
#include "script/explain/cures.h"

#define MAX_SHOWN 3
#define MAX_SHOWN_BYTES 4000
#define MAX_QUOTE_BYTES 600

enum severity {
	SEVERITY_NONE,
	SEVERITY_NOTE,
	SEVERITY_WARNING,
	SEVERITY_ERROR
};

/* `FILE:LINE:COLUMN: error: TEXT`, and below it the source line and a caret. */
struct diagnostic {
	enum severity severity;
	const char *start, *text, *quote, *end;
};

static const char *find_in(const char *start, const char *end, const char *text)
{
	return memmem(start, end - start, text, strlen(text));
}

static const char *next_line(const char *line)
{
	line = strchrnul(line, '\n');
	return line + (*line == '\n');
}

/*
 * A label counts only at the start of a line or after a position: quoted source may hold one too.
 */
static enum severity severity_of(const char *line, const char **text)
{
	static const struct {
		const char *label;
		enum severity severity;
	} labels[] = {
		{ "fatal error: ", SEVERITY_ERROR },
		{ "error: ", SEVERITY_ERROR },
		{ "warning: ", SEVERITY_WARNING },
		{ "note: ", SEVERITY_NOTE },
	};
	const char *end = strchrnul(line, '\n');

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		const char *at = find_in(line, end, labels[i].label);

		if (at && (at == line || (at - line > 3 && at[-2] == ':' &&
					  (isdigit((u8)at[-3]) || starts_with(line, "clang"))))) {
			*text = at + strlen(labels[i].label);
			return labels[i].severity;
		}
	}
	return SEVERITY_NONE;
}

/* Whether this is the line under quoted source: spaces, a gutter, tildes and one caret. */
static bool is_caret_line(const char *line)
{
	const char *caret = line + strspn(line, " |~");

	return *caret == '^' && strchr("\n", caret[1 + strspn(caret + 1, " ~")]);
}

static bool is_chatter(const char *text)
{
	return starts_with(text, "too many errors emitted") || starts_with(text, "(skipping ") ||
	       starts_with(text, "clang frontend command failed") ||
	       starts_with(text, "forward declaration of 'struct " BTL_PREFIX);
}

static bool next_diagnostic(const char **at, struct diagnostic *found)
{
	for (; **at; *at = next_line(*at)) {
		found->severity = severity_of(*at, &found->text);
		if (!found->severity || is_chatter(found->text))
			continue;
		found->start = *at;
		found->quote = next_line(*at);
		found->end = is_caret_line(next_line(found->quote)) ?
				     next_line(next_line(found->quote)) :
				     found->quote;
		*at = found->end;
		return true;
	}
	return false;
}

static bool is_in_tool(const struct diagnostic *diagnostic)
{
	return starts_with(diagnostic->start, HEADER_ROOT) ||
	       starts_with(diagnostic->start, "<scratch space>") ||
	       starts_with(diagnostic->start, "<built-in>");
}

static void add_text(const struct diagnostic *diagnostic, struct out *out)
{
	AUTO_FREE char *text = xstrndup(diagnostic->text, strcspn(diagnostic->text, "\n"));

	cure_reword(text, out);
}

static void add_diagnostic(const struct diagnostic *diagnostic, struct out *out)
{
	const char *start = diagnostic->start;

	if (starts_with(start, HEADER_ROOT))
		start += strlen(HEADER_ROOT);
	if (starts_with(start, "./"))
		start += strlen("./");
	out_bytes(out, start, diagnostic->text - start);
	add_text(diagnostic, out);
	out_char(out, '\n');
	if (!is_in_tool(diagnostic) && diagnostic->end - diagnostic->quote <= MAX_QUOTE_BYTES)
		out_bytes(out, diagnostic->quote, diagnostic->end - diagnostic->quote);
}

/* A macro repeats its arguments, and so their mistakes: one message for each line is enough. */
static bool is_first_of_line(struct intern *seen, const struct diagnostic *diagnostic)
{
	const char *end = diagnostic->text;

	for (int colons = 0; end > diagnostic->start && colons < 3;)
		colons += *--end == ':';
	if (end == diagnostic->start)
		end = diagnostic->quote;
	return !intern_bytes(seen, diagnostic->start, end - diagnostic->start)->value++;
}

static void summarize(const char *messages, enum severity wanted, struct out *out)
{
	AUTO(intern_free) struct intern seen = {};
	struct diagnostic diagnostic;
	bool wants_note = false;
	u32 count = 0;

	while (next_diagnostic(&messages, &diagnostic)) {
		if (diagnostic.severity == SEVERITY_NOTE) {
			if (!wants_note || is_in_tool(&diagnostic))
				continue;
			wants_note = false;
			add_diagnostic(&diagnostic, out);
			continue;
		}
		wants_note = diagnostic.severity == wanted &&
			     (wanted == SEVERITY_ERROR || !is_in_tool(&diagnostic)) &&
			     is_first_of_line(&seen, &diagnostic) && ++count <= MAX_SHOWN;
		if (wants_note)
			add_diagnostic(&diagnostic, out);
	}
	if (count > MAX_SHOWN)
		out_printf(out, "and %u more: -v shows them\n", count - MAX_SHOWN);
	if (out->size)
		out->size--;
}

/* Hints only at the first error, since the later ones may follow from it. */
static int add_cure(const char *messages, const char *source, struct error *err)
{
	AUTO(out_free) struct out text = {};
	struct diagnostic first;

	do {
		if (!next_diagnostic(&messages, &first))
			return -1;
	} while (first.severity != SEVERITY_ERROR);
	add_text(&first, &text);
	cure_hint(out_text(&text), source, err);
	return -1;
}

int diagnostics_fail(const char *script, const char *source, const char *messages, bool verbose,
		     struct error *err)
{
	AUTO(out_free) struct out brief = {};

	if (verbose)
		notice(AS_LINES, messages);
	summarize(messages, SEVERITY_ERROR, &brief);
	if (!brief.size)
		out_string(&brief, *messages ? messages : "clang failed without a word");
	brief.size = MIN(brief.size, MAX_SHOWN_BYTES);
	fail(err, "cannot compile %s:\n" AS_LINES, script, out_text(&brief));
	return add_cure(messages, source, err);
}

void diagnostics_warn(const char *messages, bool verbose)
{
	AUTO(out_free) struct out brief = {};

	if (verbose)
		out_string(&brief, messages);
	else
		summarize(messages, SEVERITY_WARNING, &brief);
	if (brief.size) /* a one-liner may be compiled twice */
		notice_once(AS_LINES, out_text(&brief));
}
