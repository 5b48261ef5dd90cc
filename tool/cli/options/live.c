/* What `run` and `record` share: the scripts, and all the options of a capture. */
#include <fcntl.h>
#include <stdio.h>

#include "base/files/file.h"
#include "base/guard.h"
#include "base/text/units.h"
#include "capture/target/child.h"
#include "cli/command.h"
#include "cli/live.h"
#include "cli/one_liner/script.h"
#include "script/explain/libbpf_log.h"
#include "script/object/settings.h"
#include "script/tools/tools.h"

#define COMPRESSION_MAX 22

static int parse_compression(const char *text, void *target, struct error *err)
{
	struct writer_options *recording = target;
	u64 level = 1;

	if (text && parse_unsigned(text, 1, COMPRESSION_MAX, &level, err))
		return -1;
	recording->compression = level;
	return 0;
}

static int add_script(const char *path, void *target, struct error *err)
{
	struct live_options *options = target;

	(void)err;
	vec_push(&options->sources, (struct script_source){ .path = path });
	return 0;
}

void declare_record_option(struct syntax *syntax, struct live_options *options)
{
	option_text(syntax, "record", 0, "FILE", &options->recording.path,
		    "Also keep a recording, for `script` and for perf");
	declare_flight_options(syntax, &options->flight);
}

void declare_live_options(struct syntax *syntax, struct live_options *options)
{
	syntax->usage = "[SCRIPT...] [-- COMMAND]";
	syntax->parse_operand = add_script;
	syntax->context = options;
	syntax->premises = &options->premises;
	option_group(syntax, GROUP_COMMAND, NULL);
	option_list(syntax, "one-liner", 'x', "'PROBE { C }'", &options->one_liners,
		    "Run these statements at that probe. Aggregates need no declaration");
	option_flag(syntax, "print-script", 0, &options->prints_script,
		    "Print the script that -x stands for, and trace nothing");
	option_parsed(syntax, "compression-level", 'z', NULL, parse_compression,
		      &options->recording,
		      "Compress the recording with zstd, at level 1 to 22 (1)");
	option_add_optional_value(syntax, "LEVEL");
	option_add_premise(syntax, WITH_RECORDING);
	declare_capture_options(syntax, &options->capture);
	declare_script_options(syntax, &options->script);
}

/* So that a script which the kernel runs through its #! line may have any name. */
static bool has_shebang(const char *path)
{
	AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);
	char start[2];

	return fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
	       !memcmp(start, "#!", sizeof(start));
}

static bool looks_like_script(const char *word)
{
	const char *extension = strrchr(word, '.');
	struct error ignored;

	if (is_tool_name(word))
		return tool_find(word, &ignored);
	return strcmp(word, "-") == 0 || has_shebang(word) ||
	       (extension && (strcmp(extension, ".c") == 0 || strcmp(extension, ".o") == 0));
}

/* perf takes its command without "--", so people will try that here too. */
static void refuse_bare_command(const struct live_options *options, const char *name)
{
	struct error err;

	if (options->capture.target.command)
		return;
	vec_for_each(source, &options->sources) {
		if (is_tool_name(source->path) || looks_like_script(source->path) ||
		    strchr(source->path, '/') || access(source->path, F_OK) == 0)
			continue;
		fail(&err, "no such script: %s", source->path);
		tool_suggest_for_file(source->path, &err);
		error_hint(&err, "a command goes after --: " PROGRAM_NAME " %s [OPTION...] -- %s",
			   name, source->path);
		exit(report_error(&err));
	}
}

/* Several -x make one script, so that they can share aggregates. */
static int add_one_liner(struct live_options *options, struct error *err)
{
	static struct origins script;
	static struct out typed;
	const struct target_options *target = &options->capture.target;
	AUTO_FREE char *command =
		target->command ? child_find_program(target->command[0], err) : NULL;
	const struct script_host host = { .pids = target->pids, .command_path = command };

	if (target->command && !command)
		return -1;
	vec_for_each(text, &options->one_liners)
		out_printf(&typed, "%s%s", typed.size ? "\n" : "", *text);
	script.typed = out_text(&typed);
	libbpf_log_start(false);
	if (one_liner_write(&script, &host, err))
		return -1;
	vec_push(&options->sources, (struct script_source){ script.name, .origins = &script });
	return 0;
}

static int print_one_liner(const struct live_options *options)
{
	const struct origins *script =
		options->one_liners.count ? vec_last(&options->sources)->origins : NULL;
	struct error err;

	if (!script)
		fail_usage(&err, "--print-script would have no effect: there is no -x");
	if (!script || one_liner_declare_keys(script, options->script.compile, &err))
		return report_error(&err);
	return write_all(STDOUT_FILENO, script->source.data, script->source.size) ? EXIT_FAILURE :
										    0;
}

static int describe_scripts(const struct live_options *options)
{
	AUTO(scripts_close) script_list scripts = {};
	AUTO(out_free) struct out text = {};
	struct error err;

	if (scripts_open(&scripts, options->sources.items, options->sources.count, &options->script,
			 &err))
		return report_error(&err);
	vec_for_each(script, &scripts) {
		const struct tool *tool = tool_find((*script)->name, &err);

		if (tool) {
			tool_describe(tool, &text);
			out_char(&text, '\n');
		}
		settings_describe(*script, &text);
	}
	return out_write(&text, STDOUT_FILENO) ? EXIT_FAILURE : 0;
}

/* After a script, --help is about that script. Returns the index of such a word, or 0. */
static int find_script_help(const struct syntax *syntax, int argc, char **argv)
{
	bool has_script = false;
	int help = 0;

	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
		has_script |= looks_like_script(argv[i]);
		if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
			help = i;
		i += syntax_takes_next(syntax, argv[i]);
	}
	return has_script ? help : 0;
}

static bool are_all_tools(const struct live_options *options)
{
	vec_for_each(source, &options->sources)
		if (source->origins || !is_tool_name(source->path))
			return false;
	return true;
}

void parse_live_options(struct syntax *syntax, int argc, char **argv, struct live_options *options)
{
	const int help = find_script_help(syntax, argc, argv);
	struct error err;

	if (help)
		memmove(argv + help, argv + help + 1, (argc-- - help) * sizeof(*argv));
	syntax_parse(syntax, argc, argv);
	if (help)
		exit(describe_scripts(options));
	refuse_bare_command(options, argv[0]);
	if (options->one_liners.count && add_one_liner(options, &err))
		exit(report_error(&err));
	if (options->prints_script)
		exit(print_one_liner(options));
	options->capture.scripts_are_built_in = are_all_tools(options);
}
