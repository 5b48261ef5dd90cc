/* `script`: prints a recording. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/files/create.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "cli/command.h"
#include "cli/display.h"
#include "cli/reading.h"
#include "cli/script_types.h"
#include "perfdata/header/text.h"
#include "timeline/replay/replay.h"

#define PROGRESS_DELAY (500 * NS_PER_MS)
#define PROGRESS_INTERVAL (100 * NS_PER_MS)
#define ERASE_LINE "\033[K"

struct script_command {
	struct reader_options recording;
	struct display_options display;
	struct script_options types;
	const char *script;
	bool header, header_only;
	struct premises premises;
};

struct progress {
	u64 next_time;
	bool shown;
};

/* The cursor goes back to the margin, so that a notice writes over the line. */
static void show_progress(u64 done, u64 total, void *context)
{
	struct progress *progress = context;
	const u64 now = monotonic_ns();
	struct out line = {};

	if (now < progress->next_time)
		return;
	*progress = (struct progress){ .next_time = now + PROGRESS_INTERVAL, .shown = true };
	out_string(&line, "Replaying: ");
	out_size(&line, done);
	if (total && done <= total)
		out_printf(&line, ", %llu%%", done * 100 / total);
	fprintf(stderr, "%s" ERASE_LINE "\r", out_text(&line));
	out_free(&line);
}

static bool stat_output(const struct view_options *view, struct stat *status)
{
	if (view->path && !is_standard_output(view->path))
		return !stat(view->path, status);
	return !fstat(STDOUT_FILENO, status);
}

/* Only when writing a file: output to a pipe may reach the same terminal through a pager. */
static bool wants_progress(const struct view_options *view)
{
	struct stat output;

	return isatty(STDERR_FILENO) && stat_output(view, &output) && S_ISREG(output.st_mode);
}

static int check_output(const struct view_options *view, const struct reader *reader,
			struct error *err)
{
	struct stat input, output;

	if (fstat(reader_recording(reader)->fd, &input) || !S_ISREG(input.st_mode) ||
	    !stat_output(view, &output) || input.st_dev != output.st_dev ||
	    input.st_ino != output.st_ino)
		return 0;
	fail_usage(err, "the output is the recording itself");
	return error_hint(err, "-i names the recording, and -o the file to write");
}

static int print_records(const struct script_command *command, struct reader *reader,
			 const struct catalog *catalog, struct error *err)
{
	const struct view_options *view = &command->display.view;
	struct display *display = display_create(catalog, &command->display, err);
	struct progress progress = { .next_time = monotonic_ns() + PROGRESS_DELAY };
	const struct replay_options options = {
		.bpf_programs = view_shows_source_lines(view),
		.progress = wants_progress(view) ? show_progress : NULL,
		.context = &progress,
	};
	int result;

	if (!display)
		return -1;
	result = replay_into(display_sink(display), reader, catalog, &options, err);
	if (progress.shown)
		fputs(ERASE_LINE, stderr);
	if (!result)
		display_report(display);
	display_free(display);
	return result;
}

static int check_premises(const struct script_command *command, const struct catalog *catalog,
			  struct error *err)
{
	const struct stream_contents contents = contents_of(catalog, true);
	const char *filter = command->premises.option[WITH_TASK_EVENTS];

	if (display_check_options(&command->display, &command->premises, &contents, err))
		return -1;
	if (*filter && contents.aggregates)
		notice("%s does not apply to aggregates: they count all that was traced", filter);
	return 0;
}

static int print_header(const struct script_command *command, struct out *header, struct error *err)
{
	if (premises_check(&command->premises, PREMISE(WITH_VIEW), err))
		return -1;
	if (command->script)
		return fail_usage(err, "--header-only prints no records, and needs no script");
	return out_write(header, STDOUT_FILENO) ? fail_errno(err, "cannot write") : 0;
}

static int print_recording(void *context, struct reader *reader, struct catalog *catalog,
			   struct error *err)
{
	struct script_command *command = context;
	struct view_options *view = &command->display.view;
	AUTO(out_free) struct out header = {};

	if (check_output(view, reader, err))
		return -1;
	if (command->header || command->header_only)
		header_text(&header, reader_recording(reader), catalog);
	if (command->header_only)
		return print_header(command, &header, err);
	if (script_types_apply(command->script, &command->types, &command->premises, catalog,
			       err) ||
	    check_premises(command, catalog, err))
		return -1;

	view->source = reader_map(reader);
	/* Only the text view has a place for comments. */
	if (!view->name || strcmp(view->name, "text") == 0)
		view->heading = out_text(&header);
	else
		fputs(out_text(&header), stderr);
	return print_records(command, reader, catalog, err);
}

static int parse_script(const char *word, void *target, struct error *err)
{
	const char *suffix = strrchr(word, '.') ?: "";
	const char **script = target;

	if (*script)
		return fail(err, "script takes one SCRIPT, and %s is a second", word);
	*script = word;
	if (strcmp(suffix, ".c") == 0 || strcmp(suffix, ".o") == 0)
		return 0;
	fail(err, "%s is no script: its name does not end in .c or .o", word);
	return error_hint(err, "a recording is named by -i FILE");
}

int command_script(int argc, char **argv)
{
	static struct script_command command;
	struct syntax syntax = {
		.usage = "[SCRIPT]",
		.doc = "Print a recording, ours or perf's. SCRIPT gives types to the bpf-output "
		       "samples that perf recorded; our own recordings need none.\v"
		       "Examples:\n"
		       "  " PROGRAM_NAME " script\n"
		       "  " PROGRAM_NAME " script -i other.data -F comm,tid,time,ip,sym\n"
		       "  " PROGRAM_NAME " script --format flamegraph -o profile.svg\n"
		       "  perf record -o - -- ls | " PROGRAM_NAME " script -i -",
		.parse_operand = parse_script,
		.context = &command.script,
		.premises = &command.premises,
	};

	option_flag(&syntax, "header", 0, &command.header,
		    "Open the text with the machine, command and events");
	option_flag(&syntax, "header-only", 0, &command.header_only,
		    "Print only what --header adds");
	declare_reader_options(&syntax, &command.recording);
	syntax.shared_premises = PREMISE(WITH_VIEW);
	declare_span_options(&syntax, &command.display.timeline.spans);
	declare_view_options(&syntax, &command.display);
	declare_replay_options(&syntax, &command.display);
	declare_compile_options(&syntax, &command.types.compile);
	declare_output_options(&syntax, &command.types.outputs);
	syntax_parse(&syntax, argc, argv);
	return with_recording(&command.recording, print_recording, &command);
}
