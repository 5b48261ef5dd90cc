#include "cli/reading.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/guard.h"
#include "cli/command.h"

#define DEFAULT_PATH "perf.data"

/*
 * perf reads standard input if it is a pipe. We prefer an existing perf.data, since under ssh or a
 * test runner that pipe stays silent, and we would hang.
 */
static const char *default_path(void)
{
	struct stat input;

	if (fstat(STDIN_FILENO, &input) || !S_ISFIFO(input.st_mode))
		return DEFAULT_PATH;
	if (access(DEFAULT_PATH, F_OK))
		return "-";
	notice("reading " DEFAULT_PATH "; for standard input, give -i -");
	return DEFAULT_PATH;
}

void declare_reader_options(struct syntax *syntax, struct reader_options *options)
{
	option_group(syntax, GROUP_COMMAND, NULL);
	option_text(syntax, "input", 'i', "FILE", &options->path,
		    "Read this recording (" DEFAULT_PATH "); - is standard input");
	option_flag(syntax, "force", 'f', &options->force,
		    "As root, read a recording that another user owns");
}

static const struct file_map *mapped_recording;

static void on_missing_page(int number, siginfo_t *info, void *context)
{
	static const char text[] =
		PROGRAM_NAME ": error: " FILE_MAP_SHRANK "\n  " FILE_MAP_SHRANK_HINT "\n";

	(void)context;
	if (info->si_code != BUS_ADRERR || !file_map_holds(mapped_recording, info->si_addr)) {
		signal(number, SIG_DFL);
		raise(number);
		return;
	}
	(void)!write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_FAILURE);
}

static void explain_missing_pages(const struct file_map *map)
{
	const struct sigaction action = { .sa_sigaction = on_missing_page, .sa_flags = SA_SIGINFO };

	mapped_recording = map;
	sigaction(SIGBUS, &action, NULL);
}

int with_recording(struct reader_options *options,
		   int (*use)(void *command, struct reader *reader, struct catalog *catalog,
			      struct error *err),
		   void *command)
{
	AUTO(catalog_free) struct catalog catalog = {};
	struct error err;
	struct reader *reader;
	int result = -1;

	options->path = options->path ?: default_path();
	reader = reader_open(options, &catalog, &err);
	if (reader) {
		explain_missing_pages(reader_map(reader));
		result = use(command, reader, &catalog, &err);
		signal(SIGBUS, SIG_DFL);
	}
	reader_free(reader);

	/* A closed pipe, as after `| head`, is not a failure. */
	return result && err.code != EPIPE ? report_error(&err) : EXIT_SUCCESS;
}
