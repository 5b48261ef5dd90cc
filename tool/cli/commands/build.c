/* `build`: compiles a script ahead, for machines without clang. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/files/create.h"
#include "base/guard.h"
#include "cli/command.h"
#include "cli/contents.h"
#include "cli/options/options.h"
#include "script/script.h"

struct build_options {
	struct script_source source;
	const char *output;
	struct script_options script;
	struct premises premises;
};

/* By default the object goes into the current folder, as with cc -c. */
static char *default_output(const char *script)
{
	const char *name = basename(script);
	const char *dot = strrchr(name, '.');

	return xasprintf("%.*s.o", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
}

static int check_output(const char *script, const char *output, struct error *err)
{
	const char *dot = strrchr(output, '.');

	if (is_standard_output(output))
		return isatty(STDOUT_FILENO) ? fail_usage(err, "an object is not for a terminal") :
					       0;
	if (access(output, F_OK))
		return 0;
	if (is_same_file(script, output) || (dot && (!strcmp(dot, ".c") || !strcmp(dot, ".h")))) {
		fail_usage(err, "the object would overwrite the source %s", output);
		return error_hint(err, "name another file with -o");
	}
	return 0;
}

static int replace_object(const char *path, const struct out *image, struct error *err)
{
	AUTO_CLOSE int folder = open_output_folder(path, err);

	if (folder < 0)
		return -1;
	return replace_file_at(folder, basename(path), image, -1) ?
		       fail_errno(err, "cannot write %s", path) :
		       0;
}

static int write_object(const char *path, const struct out *image, struct error *err)
{
	const bool standard = is_standard_output(path);
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (!standard) {
		if (stat(path, &status) || !(S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)))
			return replace_object(path, image, err);
		fd = open_for_output(path, O_WRONLY, 0666, err);
		if (fd < 0)
			return -1;
	}
	if (write_all(standard ? STDOUT_FILENO : fd, image->data, image->size))
		return fail_errno(err, "cannot write %s", path);
	return 0;
}

static int build_object(const struct build_options *build, struct error *err)
{
	AUTO(scripts_close) script_list scripts = {};
	AUTO_FREE char *output = NULL;

	if (!build->source.path)
		return fail_usage(err, "name the script to compile: bpftrace-lite build SCRIPT");
	if (!build->output && !strcmp(build->source.path, "-"))
		return fail_usage(err, "a script on standard input needs -o FILE");
	output = build->output ? xstrdup(build->output) : default_output(build->source.path);

	/* Open it too, to report now what `run` would refuse, such as a mismatched printf. */
	if (check_output(build->source.path, output, err) ||
	    scripts_open(&scripts, &build->source, 1, &build->script, err) ||
	    premises_check(&build->premises, unmet_by_scripts(&scripts, false), err))
		return -1;
	return write_object(output, &scripts.items[0]->image, err);
}

int command_build(int argc, char **argv)
{
	/* Whether it will be run with -g is not known yet. */
	struct build_options build = { .script.whole_stacks = true };
	struct syntax syntax = {
		.usage = "SCRIPT",
		.doc = "Compile a script or a built-in tool into an object that `run` takes "
		       "without clang.",
		.operand = &build.source.path,
		.premises = &build.premises,
	};
	struct error err;
	int status;

	option_text(&syntax, "output", 'o', "FILE", &build.output,
		    "Write the object to FILE (the script's name, as .o)");
	option_text(&syntax, "arch", 0, "x86|arm64", &build.script.compile.arch,
		    "Compile for this architecture; see --btf");
	option_add_premise(&syntax, WITH_SOURCE);
	option_action(&syntax, "verbose", 'v', make_verbose, &build.script,
		      "Show all that clang and libbpf say");
	declare_compile_options(&syntax, &build.script.compile);
	syntax_parse(&syntax, argc, argv);
	status = build_object(&build, &err) ? report_error(&err) : 0;
	vec_free(&build.script.compile.include_dirs);
	vec_free(&build.script.compile.defines);
	return status;
}
