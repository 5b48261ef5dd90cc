/*
 * Clang runs twice. The preprocessor's output tells which files the script includes and which
 * names it mentions; the headers made for those names then go into the compile itself.
 */
#include "script/compile.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "script/clang.h"
#include "script/headers.h"
#include "script/kernel_types.h"
#include "script/libbpf_log.h"
#include "script/source.h"

#define KERNEL_TYPES "system/vmlinux.h"

#ifdef __aarch64__
#define NATIVE_ARCH "arm64"
#else
#define NATIVE_ARCH "x86"
#endif

struct compile {
	const struct compile_options *options;
	struct source source;
	struct clang clang;
	bool brings_types; /* there is a vmlinux.h beside the script */
	struct mentions mentions;
	struct out object, messages;
};

static const struct architecture {
	const char *name, *machine;
} architectures[] = {
	{ "x86", "x86_64" },
	{ "arm64", "aarch64" },
};

static const char *const fixed_arguments[] = {
	"--target=bpf",
	"-mcpu=v3",
	"-O2",
	"-fno-stack-protector",
	/* BTF quotes each line, and not every source is a file that clang could read again. */
	"-gdwarf-5",
	"-gembed-source",
	"-fdebug-compilation-dir=.",
	/* Recent kernels have anonymous members with a tag. */
	"-fms-extensions",
	"-Wno-microsoft-anon-tag",
	"-Wall",
	"-Wno-unused-function",
	"-Wno-unused-command-line-argument",
	"-Werror=implicit-function-declaration",
	"-fno-color-diagnostics",
	"-fno-crash-diagnostics",
	"-fmacro-backtrace-limit=0",
	"-I" HEADER_ROOT "shims",
	"-I" HEADER_ROOT,
	"-isystem" HEADER_ROOT "system",
};

static const struct architecture *find_architecture(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (!strcmp(name, architectures[i].name) || !strcmp(name, architectures[i].machine))
			return &architectures[i];
	return NULL;
}

/* In a shared folder such as /tmp, a stranger's vmlinux.h is not the script's. */
static bool has_types_beside(const struct source *source)
{
	AUTO_FREE char *path = xasprintf("%s/vmlinux.h", source->folder);
	struct stat status;

	return source->path && !lstat(path, &status) &&
	       (status.st_uid == source->owner || status.st_uid == geteuid());
}

static int add_arguments(struct compile *compile, struct error *err)
{
	const struct compile_options *options = compile->options;
	const struct architecture *arch = find_architecture(options->arch ?: NATIVE_ARCH);
	struct clang *clang = &compile->clang;

	if (!arch)
		return fail_usage(err, "unknown architecture %s: choose x86 or arm64",
				  options->arch);
	if (arch != find_architecture(NATIVE_ARCH) && !options->btf_path &&
	    !options->include_dirs.count && !compile->brings_types) {
		fail_usage(err, "compiling for %s needs the types of an %s kernel", arch->name,
			   arch->name);
		return error_hint(err, "give a copy of its " KERNEL_BTF_PATH " with --btf FILE");
	}
	for (size_t i = 0; i < ARRAY_SIZE(fixed_arguments); i++)
		clang_add_argument(clang, "%s", fixed_arguments[i]);
	clang_add_argument(clang, "-D__TARGET_ARCH_%s", arch->name);
	vec_for_each(folder, &options->include_dirs)
		clang_add_argument(clang, "-I%s%s", **folder == '/' ? "" : "./", *folder);
	vec_for_each(define, &options->defines)
		clang_add_argument(clang, "-D%s", *define);
	clang_add_argument(clang, "-idirafter/usr/include/%s-linux-gnu", arch->machine);
	if (compile->brings_types)
		clang_add_argument(clang, "-idirafter%s", compile->source.folder);
	clang_add_argument(clang, "-xc");
	clang_add_argument(clang, "%s", compile->source.path ?: "-");
	return 0;
}

static int add_headers(struct compile *compile, struct error *err)
{
	for (size_t i = 0; i < built_in_header_count; i++) {
		const struct header *header = &built_in_headers[i];

		if (clang_add_file(&compile->clang, header->name, header->text,
				   header->end - header->text, err))
			return -1;
	}
	if (compile->brings_types)
		return 0;
	return clang_add_file(&compile->clang, KERNEL_TYPES, KERNEL_TYPES_GUARD,
			      strlen(KERNEL_TYPES_GUARD), err);
}

static int add_kernel_types(struct compile *compile, struct error *err)
{
	const char *path = HEADER_ROOT KERNEL_TYPES;
	AUTO(out_free) struct out header = {};

	if (!intern_find(&compile->mentions.files, path, strlen(path)))
		return 0;
	if (kernel_types_write(compile->options->btf_path, &compile->mentions, &header, err))
		return -1;
	return clang_add_file(&compile->clang, KERNEL_TYPES, header.data, header.size, err);
}

static int run_stage(struct compile *compile, const char *stage, struct out *output,
		     struct error *err)
{
	int result;

	compile->messages.size = 0;
	result = clang_run(&compile->clang, stage, &compile->source.text, output,
			   &compile->messages, err);
	if (result <= 0)
		return result;
	return fail(err, "cannot compile %s:\n%s", compile->source.name,
		    out_text(&compile->messages));
}

static int translate(struct compile *compile, struct error *err)
{
	AUTO(out_free) struct out preprocessed = {};

	if (add_headers(compile, err) || run_stage(compile, "-E", &preprocessed, err))
		return -1;
	mentions_scan(&compile->mentions, out_text(&preprocessed));
	if (add_kernel_types(compile, err))
		return -1;
	return run_stage(compile, "-c", &compile->object, err);
}

static void compile_free(struct compile *compile)
{
	source_free(&compile->source);
	clang_free(&compile->clang);
	mentions_free(&compile->mentions);
	out_free(&compile->object);
	out_free(&compile->messages);
}

int compile_script(const char *path, const struct compile_options *options, struct out *image,
		   struct error *err)
{
	AUTO(compile_free) struct compile compile = { .options = options };

	libbpf_log_start(false);
	if (source_read(&compile.source, path, err))
		return -1;
	if (compile.source.is_object) {
		out_bytes(image, compile.source.text.data, compile.source.text.size);
		return 0;
	}
	compile.brings_types = has_types_beside(&compile.source);
	compile.clang.path = clang_find(err);
	if (!compile.clang.path || add_arguments(&compile, err) || translate(&compile, err))
		return -1;
	if (compile.messages.size)
		notice("%s", out_text(&compile.messages));
	out_bytes(image, compile.object.data, compile.object.size);
	return 0;
}
