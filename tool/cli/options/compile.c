/* The options that decide how a script is compiled. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "cli/options/options.h"
#include "script/compile/compile.h"

static int parse_include_dir(const char *path, void *list, struct error *err)
{
	struct stat status;

	if (stat(path, &status))
		return fail_errno(err, "cannot use '%s'", path);
	vec_push((string_list *)list, path);
	return S_ISDIR(status.st_mode) ? 0 : fail(err, "%s is not a folder", path);
}

static int parse_define(const char *text, void *list, struct error *err)
{
	vec_push((string_list *)list, text);
	return *text ? 0 : fail_usage(err, "the name of the macro is missing");
}

static int parse_cpu(const char *text, void *cpu, struct error *err)
{
	*(const char **)cpu = text;
	return fnmatch("v[1-4]", text, 0) ? fail_usage(err, "'%s' is not v1, v2, v3 or v4", text) :
					    0;
}

void declare_compile_options(struct syntax *syntax, struct compile_options *options)
{
	option_group(syntax, GROUP_COMPILE, "Compiling:");
	option_parsed(syntax, "include-dir", 'I', "DIR", parse_include_dir, &options->include_dirs,
		      "Look for headers in DIR, vmlinux.h included");
	option_add_premise(syntax, WITH_SOURCE);
	option_parsed(syntax, "define", 'D', "NAME[=VALUE]", parse_define, &options->defines,
		      "Define a macro");
	option_add_premise(syntax, WITH_SOURCE);
	option_text(syntax, "btf", 0, "FILE", &options->btf_path,
		    "Take the kernel's types from FILE: raw BTF or a vmlinux");
	option_add_premise(syntax, WITH_KERNEL_TYPES);
	option_parsed(syntax, "mcpu", 0, "VERSION", parse_cpu, &options->cpu,
		      "Use this BPF instruction set, v1 to v4 (v3)");
	option_add_premise(syntax, WITH_SOURCE);
}
