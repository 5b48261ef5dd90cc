/* The table of commands. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/files/file_limit.h"
#include "base/text/suggest.h"
#include "base/text/text.h"
#include "cli/command.h"
#include "script/explain/dialects.h"
#include "script/tools/familiar.h"
#include "script/tools/tools.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "run", command_run, "trace live: scripts, samples and tracepoints on one timeline" },
	{ "record", command_record, "capture the same into a perf.data file" },
	{ "script", command_script, "print a recording, ours or perf's" },
	{ "latency", command_latency, "a function's latency histogram, with no script" },
	{ "profile", command_profile, "count the whole call stacks of samples" },
	{ "diff", command_diff, "compare two recordings: did a change help?" },
	{ "annotate", command_annotate,
	  "a BPF program's source, with each line's share of samples" },
	{ "list", command_list, "probes, events and built-in tools" },
	{ "build", command_build, "compile a script ahead, for machines without clang" },
	{ "check", command_check, "what this kernel and these privileges allow" },
};

static void print_usage(FILE *to)
{
	fputs("Usage: " PROGRAM_NAME " COMMAND [OPTION...]\n"
	      "Trace Linux with BPF scripts in plain C.\n\nCommands:\n",
	      to);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(to, "  %-10s%s\n", commands[i].name, commands[i].summary);
	fputs("\n`" PROGRAM_NAME
	      " COMMAND --help` lists its options; --version prints the version.\n",
	      to);
}

/* bpftrace has no commands, so its users begin with an option. */
static int refuse_option(const char *option, const char *value)
{
	struct error err;

	if (option[1] == 'l') {
		fail_usage(&err, "%s is no command", option);
		error_hint(&err, "to list probes: " PROGRAM_NAME " list [-v] PATTERN");
	} else if (!dialect_refuse_one_liner(option, value ?: "", &err)) {
		fail_usage(&err, "%s is an option of `run`", option);
		error_hint(&err, "as in: " PROGRAM_NAME " run -x " ONE_LINER_EXAMPLE);
	}
	return report_error(&err);
}

static int unknown_command(const char *name)
{
	struct suggestions near = { .typed = name };
	const char *extension = strrchr(name, '.');
	struct error err, ignored;

	fail_usage(&err, "'%s' is not a command", name);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		suggest_offer(&near, commands[i].name);
	suggest_hint(&near, &err);
	if (tool_find(name, &ignored) ||
	    (extension && (strcmp(extension, ".c") == 0 || strcmp(extension, ".o") == 0)))
		error_hint(&err, "to run a script: " PROGRAM_NAME " run %s", name);
	else if (near.count || !familiar_hint(name, &err))
		error_hint(&err, "`" PROGRAM_NAME " --help` lists the commands");
	return report_error(&err);
}

static int dispatch(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(argv[0], commands[i].name) == 0)
			return commands[i].run(argc, argv);
	if (!strcmp(argv[0], "-e") || !strcmp(argv[0], "-x") || starts_with(argv[0], "-l"))
		return refuse_option(argv[0], argv[1]);
	return unknown_command(argv[0]);
}

int main(int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : NULL;

	/* A closed pipe and a file too large are errors to report, not reasons to die. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	file_limit_raise();
	notice_set_printer(report_notice);
	if (!first) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0) {
		puts(PROGRAM_NAME " " VERSION);
		return 0;
	}
	if (strcmp(first, "help") == 0 && argc > 2)
		return dispatch(2, (char *[]){ argv[2], "--help", NULL });
	if (strcmp(first, "help") == 0 || strcmp(first, "--help") == 0 ||
	    strcmp(first, "-h") == 0) {
		print_usage(stdout);
		return 0;
	}
	return dispatch(argc - 1, argv + 1);
}
