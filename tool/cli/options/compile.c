/* The options that decide how a script is compiled. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "cli/command.h"
#include "cli/options/options.h"
#include "script/compile/compile.h"

enum {
	OPTION_BTF = LONG_OPTION,
	OPTION_MCPU
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "Compiling:", GROUP_COMPILE },
	{ "include-dir", 'I', "DIR", 0, "Look for headers in DIR, vmlinux.h included", 0 },
	{ "define", 'D', "NAME[=VALUE]", 0, "Define a macro", 0 },
	{ "btf", OPTION_BTF, "FILE", 0, "Take the kernel's types from FILE: raw BTF or a vmlinux",
	  0 },
	{ "mcpu", OPTION_MCPU, "VERSION", 0, "Use this BPF instruction set, v1 to v4 (v3)", 0 },
	{},
};

static int check_folder(const char *path, struct error *err)
{
	struct stat status;

	if (stat(path, &status))
		return fail_errno(err, "cannot use '%s'", path);
	return S_ISDIR(status.st_mode) ? 0 : fail(err, "%s is not a folder", path);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct compile_options *compile = state->input;
	struct error err;

	switch (key) {
	case 'I':
		if (check_folder(argument, &err))
			reject_option(state, key, &err);
		vec_push(&compile->include_dirs, argument);
		return 0;
	case 'D':
		if (!*argument) {
			fail_usage(&err, "the name of the macro is missing");
			reject_option(state, key, &err);
		}
		vec_push(&compile->defines, argument);
		return 0;
	case OPTION_BTF:
		compile->btf_path = argument;
		return 0;
	case OPTION_MCPU:
		if (fnmatch("v[1-4]", argument, 0)) {
			fail_usage(&err, "'%s' is not v1, v2, v3 or v4", argument);
			reject_option(state, key, &err);
		}
		compile->cpu = argument;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp compile_argp = { .options = options, .parser = parse };
