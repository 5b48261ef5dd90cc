/* All that the tool says on standard error goes through here, and is escaped. */
#include <unistd.h>

#include "base/files/file_limit.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "cli/command.h"

static void add_lines(struct out *out, const char *prefix, const char *text)
{
	out_string(out, prefix);
	escape_lines(out, text, strlen(text));
	if (!out->size || out->data[out->size - 1] != '\n')
		out_char(out, '\n');
}

static void report(const char *prefix, const char *text)
{
	AUTO(out_free) struct out out = {};

	add_lines(&out, prefix, text);
	out_write(&out, STDERR_FILENO);
}

void report_text(const char *text)
{
	report("", text);
}

void report_notice(const char *text)
{
	report(PROGRAM_NAME ": ", text);
}

int report_error(struct error *err)
{
	AUTO(out_free) struct out out = {};

	file_limit_explain(err);
	add_lines(&out, PROGRAM_NAME ": error: ", err->message);
	for (const char *line = err->hint; *line; line += *line == '\n') {
		const size_t size = strcspn(line, "\n");

		out_string(&out, "  ");
		escape_lines(&out, line, size);
		out_char(&out, '\n');
		line += size;
	}
	out_write(&out, STDERR_FILENO);
	return err->usage ? EXIT_USAGE : EXIT_FAILURE;
}
