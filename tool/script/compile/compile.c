/*
 * Clang runs twice. `clang -E` shows which files the script includes and which names it uses. We
 * generate kernel and tracepoint types for just those names, and `clang -c` compiles with them.
 * Most scripts first try script/precompiled/shortcut.h, which does the same with less to parse.
 */
#include "script/compile/compile.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/btf.h"
#include "script/cache/cache.h"
#include "script/cache/inputs.h"
#include "script/compile/clang.h"
#include "script/compile/headers.h"
#include "script/compile/kernel_types.h"
#include "script/compile/origins.h"
#include "script/compile/script_file.h"
#include "script/compile/tracepoint_types.h"
#include "script/explain/diagnostics.h"
#include "script/explain/dialects.h"
#include "script/explain/libbpf_log.h"
#include "script/plain/newer_kernels.h"
#include "script/plain/senders.h"
#include "script/precompiled/shortcut.h"

#define STDIN_POSITION "\n<stdin>:"

#ifdef __aarch64__
#define NATIVE_ARCH "arm64"
#else
#define NATIVE_ARCH "x86"
#endif

struct compile {
	const struct compile_options *options;
	struct script_file source;
	struct clang clang;
	const char *machine; /* that it is compiled for */
	bool brings_types;   /* there is a vmlinux.h beside the script */
	struct mentions mentions;
	struct compiled result;
};

static const struct architecture {
	const char *name, *machine;
} architectures[] = {
	{ "x86", "x86_64" },
	{ "arm64", "aarch64" },
};

static const char *const fixed_arguments[] = {
	"--target=bpf",
	"-O2",
	"-fno-stack-protector",
	/* BTF line info holds source text, which clang could not read again from a pipe. */
	"-gdwarf-5",
	"-gembed-source",
	"-fdebug-compilation-dir=.",
	/* Keeps the source of ./script.c from being dropped: see lost_embedded_source(). */
	"-fdebug-prefix-map=./=",
	/* Recent kernels embed tagged structs as anonymous members. */
	"-fms-extensions",
	"-Wno-microsoft-anon-tag",
	"-Wall",
	"-Wno-unused-function",
	"-Wno-unused-command-line-argument",
	"-Werror=implicit-function-declaration",
	"-fno-color-diagnostics",
	"-fno-crash-diagnostics",
	"-ferror-limit=100",
};

static const struct architecture *find_architecture(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (!strcmp(name, architectures[i].name) || !strcmp(name, architectures[i].machine))
			return &architectures[i];
	return NULL;
}

/* Ignores a vmlinux.h that another user left in a shared folder such as /tmp. */
static bool has_types_beside(const struct script_file *source)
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
	compile->machine = arch->machine;
	for (size_t i = 0; i < ARRAY_SIZE(fixed_arguments); i++)
		clang_add_argument(clang, "%s", fixed_arguments[i]);
	clang_add_argument(clang, "-mcpu=%s", options->cpu ?: "v3");
	clang_add_argument(clang, "-D__TARGET_ARCH_%s", arch->name);
	clang_add_argument(clang, "-D__%s__", arch->machine); /* for the C library's headers */
	/* The shims come first, and #include_next the user's libbpf headers or else ours. */
	clang_add_argument(clang, "-I" HEADER_ROOT "shims");
	clang_add_argument(clang, "-I" HEADER_ROOT);
	clang_add_argument(clang, "-isystem" HEADER_ROOT "system");
	vec_for_each(folder, &options->include_dirs)
		clang_add_argument(clang, "-I%s%s", **folder == '/' ? "" : "./", *folder);
	vec_for_each(define, &options->defines)
		clang_add_argument(clang, "-D%s", *define);
	clang_add_argument(clang, "-idirafter/usr/include/%s-linux-gnu", arch->machine);
	if (compile->brings_types)
		clang_add_argument(clang, "-idirafter%s", compile->source.folder);
	clang->common_count = clang->arguments.count;
	clang_add_argument(clang, "-include" HEADER_ROOT TRACEPOINT_TYPES);
	if (compile->source.path && compile->source.has_shebang) {
		/* Clang's standard input has the text in which that line is a comment. */
		clang_add_argument(clang, "-Xclang");
		clang_add_argument(clang, "-remap-file");
		clang_add_argument(clang, "-Xclang");
		clang_add_argument(clang, "%s;/proc/self/fd/0", compile->source.path);
	}
	if (!compile->source.path) {
		/* Keeps its source from being dropped: see lost_embedded_source(). */
		clang_add_argument(clang, "-Xclang");
		clang_add_argument(clang, "-main-file-name");
		clang_add_argument(clang, "-Xclang");
		clang_add_argument(clang, "<stdin>");
	}
	clang_add_argument(clang, "-xc");
	clang_add_argument(clang, "%s", compile->source.path ?: "-");
	return 0;
}

static int add_tracepoint_types(struct compile *compile, struct error *err)
{
	AUTO(out_free) struct out header = {};

	if (tracepoint_types_generate(&compile->mentions, &header, err))
		return error_prefix(err, "%s", compile->source.name);
	mentions_scan(&compile->mentions, out_text(&header));
	return clang_add_file(&compile->clang, TRACEPOINT_TYPES, header.data, header.size, err);
}

/* `errors` are clang's from an earlier try. Returns 1 if they have led to other types, 0 or -1. */
static int add_kernel_types(struct compile *compile, const char *errors, struct error *err)
{
	const char *path = HEADER_ROOT KERNEL_TYPES;
	AUTO(out_free) struct out header = {};
	bool has_more;

	if (!intern_find(&compile->mentions.files, path, strlen(path)))
		return 0;
	has_more = newer_kernels_mark_kfuncs(errors, &compile->mentions);
	if (kernel_types_write(compile->options->btf_path, &compile->mentions, NULL, &header, err))
		return -1;
	has_more |= newer_kernels_add_members(errors, &compile->mentions, &header);
	return clang_add_file(&compile->clang, KERNEL_TYPES, header.data, header.size, err) ?:
		       has_more;
}

static void point_into_typed_text(struct compile *compile)
{
	struct out rewritten = {};

	if (!compile->options->origins)
		return;
	origins_rewrite(compile->options->origins, out_text(&compile->result.messages), &rewritten);
	out_free(&compile->result.messages);
	compile->result.messages = rewritten;
}

static int finish(struct compile *compile, struct clang_run *run, struct out *output,
		  struct error *err)
{
	struct script_file *source = &compile->source;
	struct out *messages = &compile->result.messages;
	int result;

	messages->size = 0;
	result = clang_finish(run, output, messages, err);
	if (result <= 0)
		return result;
	point_into_typed_text(compile);
	if (!compile->options->verbose &&
	    dialect_refuse(source->name, out_text(&source->text), err))
		return -1;
	return diagnostics_fail(source->name, out_text(&source->text), out_text(messages),
				compile->options->verbose, err);
}

/* clang 14 embeds no source for a file that it first meets in a macro, and then fails on asm(). */
static bool lost_embedded_source(struct compile *compile)
{
	return strstr(out_text(&compile->result.messages), "unassigned file number");
}

static int compile_again(struct compile *compile, struct error *err)
{
	AUTO(clang_run_free) struct clang_run run = {};

	*err = (struct error){};
	compile->result.object.size = 0;
	if (clang_start(&compile->clang, "-c", &compile->source.text, &run, err))
		return -1;
	return finish(compile, &run, &compile->result.object, err);
}

/* After a failure, which `err` keeps if nothing helps. */
static int try_remedies(struct compile *compile, struct error *err)
{
	if (add_kernel_types(compile, out_text(&compile->result.messages), &(struct error){}) > 0 &&
	    !compile_again(compile, err))
		return 0;
	if (!lost_embedded_source(compile))
		return -1;
	/* The object then has the text only of those files that clang can read again. */
	clang_add_argument(&compile->clang, "-gno-embed-source");
	return compile_again(compile, err);
}

static int translate(struct compile *compile, struct error *err)
{
	const struct out *text = &compile->source.text;
	AUTO(clang_run_free) struct clang_run first = {}, second = {};
	AUTO(out_free) struct out preprocessed = {};

	if (clang_add_headers(&compile->clang, !compile->brings_types, err) ||
	    clang_start(&compile->clang, "-E", text, &first, err) ||
	    clang_start_early(&compile->clang, "-c", text, &second, err) ||
	    finish(compile, &first, &preprocessed, err) ||
	    dialect_refuse_old_maps(compile->source.name, out_text(&preprocessed), err))
		return -1;
	mentions_scan(&compile->mentions, out_text(&preprocessed));
	if (add_tracepoint_types(compile, err) || add_kernel_types(compile, "", err))
		return -1;
	if (finish(compile, &second, &compile->result.object, err) && try_remedies(compile, err))
		return -1;
	if (!senders_include_unable(&compile->result.object))
		return 0;
	clang_add_argument(&compile->clang, "-DBTL_KERNEL_PRINTK");
	return compile_again(compile, err);
}

static bool take_shortcut(struct compile *compile)
{
	const struct compile_options *options = compile->options;
	struct shortcut_request request = { &compile->clang, &compile->source, options->btf_path,
					    .is_spelt_out = options->origins };

	/* These could bring other headers than ours. */
	if (compile->brings_types || options->include_dirs.count || getenv("CPATH") ||
	    getenv("C_INCLUDE_PATH"))
		return false;
	vec_for_each(define, &options->defines)
		request.is_spelt_out &= !strchr(*define, '=');
	return shortcut_compile(&request, &compile->mentions, &compile->result);
}

static int find_or_translate(struct compile *compile, const struct timespec *start,
			     struct error *err)
{
	AUTO(intern_free) struct intern inputs = {};
	AUTO(out_free) struct out key = {};

	/* The entry itself lists the included files. */
	clang_add_to_key(&compile->clang, compile->options->btf_path, &key);
	out_bytes(&key, compile->source.text.data, compile->source.text.size);
	if (script_cache_find(&key, &compile->result))
		return 0;
	if (!take_shortcut(compile) && translate(compile, err))
		return -1;
	if (inputs_list(&compile->source, &compile->mentions, &compile->options->include_dirs,
			compile->machine, &inputs))
		script_cache_keep(&key, &inputs, start, &compile->result);
	return 0;
}

static void compile_free(struct compile *compile)
{
	script_file_free(&compile->source);
	clang_free(&compile->clang);
	mentions_free(&compile->mentions);
	out_free(&compile->result.object);
	out_free(&compile->result.messages);
}

/* `start` is from before the source was read. */
static int compile_source(struct compile *compile, const struct timespec *start, struct out *image,
			  struct error *err)
{
	compile->brings_types = has_types_beside(&compile->source);
	compile->clang.path = clang_find(err);
	if (!compile->clang.path || add_arguments(compile, err) ||
	    find_or_translate(compile, start, err))
		return -1;
	point_into_typed_text(compile);
	diagnostics_warn(out_text(&compile->result.messages), compile->options->verbose);
	out_bytes(image, compile->result.object.data, compile->result.object.size);
	return 0;
}

int compile_script(const char *path, const struct compile_options *options, struct out *image,
		   bool *from_source, struct error *err)
{
	AUTO(compile_free) struct compile compile = { .options = options };
	struct timespec start;

	clock_gettime(CLOCK_REALTIME, &start);
	libbpf_log_start(options->verbose);
	if (script_file_read(&compile.source, path, err))
		return -1;
	*from_source = !compile.source.is_object;
	if (*from_source)
		return compile_source(&compile, &start, image, err);
	out_bytes(image, compile.source.text.data, compile.source.text.size);
	return 0;
}

/* Nobody has seen the lines that they count. The quoted source shows the place. */
static void drop_positions(char *message)
{
	while ((message = strstr(message, STDIN_POSITION))) {
		const char *rest = message + strlen(STDIN_POSITION);

		rest += strspn(rest, "0123456789: ");
		memmove(++message, rest, strlen(rest) + 1);
	}
}

int compile_text(const char *name, const char *text, const struct compile_options *options,
		 struct out *image, struct error *err)
{
	AUTO(compile_free) struct compile compile = { .options = options };
	struct timespec start;

	clock_gettime(CLOCK_REALTIME, &start);
	compile.source = (struct script_file){ .name = name, .folder = xstrdup(".") };
	out_string(&compile.source.text, text);
	if (!compile_source(&compile, &start, image, err))
		return 0;
	drop_positions(err->message);
	if (!compile.clang.path) {
		error_prefix(err, "%s", name);
		error_hint(err, "install clang, or set CLANG to its path");
	}
	return -1;
}
