/* All that the tool says on standard error goes through here, and is escaped. */
#include <pthread.h>
#include <unistd.h>

#include "base/files/file_limit.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "cli/command.h"

/* Past this, notices are printed even while they are held. */
#define HELD_MAX (1 << 20)

static struct {
	pthread_mutex_t lock;
	bool is_on;
	struct out text;
} held = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void add_lines(struct out *out, const char *prefix, const char *text)
{
	out_string(out, prefix);
	escape_lines(out, text, strlen(text));
	if (!out->size || out->data[out->size - 1] != '\n')
		out_char(out, '\n');
}

void report_text(const char *text)
{
	AUTO(out_free) struct out out = {};

	add_lines(&out, "", text);
	out_write(&out, STDERR_FILENO);
}

void report_notice(const char *text)
{
	AUTO(out_free) struct out out = {};

	pthread_mutex_lock(&held.lock);
	add_lines(held.is_on && held.text.size < HELD_MAX ? &held.text : &out, PROGRAM_NAME ": ",
		  text);
	pthread_mutex_unlock(&held.lock);
	out_write(&out, STDERR_FILENO);
}

void report_hold_notices(void)
{
	pthread_mutex_lock(&held.lock);
	held.is_on = true;
	pthread_mutex_unlock(&held.lock);
}

void report_release_notices(void)
{
	pthread_mutex_lock(&held.lock);
	held.is_on = false;
	out_write(&held.text, STDERR_FILENO);
	out_free(&held.text);
	pthread_mutex_unlock(&held.lock);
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
