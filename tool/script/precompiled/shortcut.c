#include "script/precompiled/shortcut.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/text.h"
#include "kernel/btf.h"
#include "script/compile/headers.h"
#include "script/compile/kernel_types.h"
#include "script/compile/tracepoint_types.h"
#include "script/explain/dialects.h"
#include "script/plain/senders.h"
#include "script/precompiled/header.h"

#define OUR_INCLUDE "#include <bpftrace-lite"
#define BLANKS " \t\r\n"

struct shortcut {
	const struct shortcut_request *request;
	struct precompiled header;
	struct clang preprocessor, compiler;
	struct mentions *mentions;
};

static void shortcut_free(struct shortcut *shortcut)
{
	precompiled_free(&shortcut->header);
	clang_free(&shortcut->preprocessor);
	clang_free(&shortcut->compiler);
}

static const char *skip_comments(const char *at)
{
	for (;;) {
		at += strspn(at, BLANKS);
		if (starts_with(at, "/*") && strstr(at + 2, "*/"))
			at = strstr(at + 2, "*/") + 2;
		else if (starts_with(at, "//") && at[strcspn(at, "\\\n")] == '\n')
			at = strchr(at, '\n');
		else
			return at;
	}
}

/* Copies the #include lines of our headers that the text begins with. Returns what follows. */
static const char *take_includes(const char *at, struct out *lines)
{
	while (starts_with(at = skip_comments(at), OUR_INCLUDE) && at[strcspn(at, ">\n")] == '>') {
		const size_t size = strcspn(at, ">") + 1;

		out_bytes(lines, at, size);
		out_char(lines, '\n');
		at += size;
	}
	return at;
}

static bool has_directive(const char *text)
{
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += strspn(line, BLANKS);
		if (*line == '#')
			return true;
	}
	return false;
}

/* Whether the code, as it stands, shows every name that it uses and how. */
static bool is_plain_to_see(const char *code)
{
	return !has_directive(code) && !strstr(code, "/*") && !strstr(code, "//") &&
	       !strstr(code, "\\\n");
}

/* As the argument of a macro, such as BPF_CORE_READ(), any name may be a member's. */
static void scan_unexpanded(struct mentions *mentions, const char *code)
{
	mentions_scan(mentions, code);
	vec_for_each(name, &mentions->names.entries)
		if ((*name)->value & MENTION_NAME)
			(*name)->value |= MENTION_MEMBER;
}

static bool scan_preprocessed(struct shortcut *shortcut, struct clang_run *run)
{
	AUTO(out_free) struct out text = {}, messages = {};
	struct error ignored;

	if (!shortcut->request->btf_path)
		kernel_btf(&ignored); /* while clang starts */
	if (clang_finish(run, &text, &messages, &ignored) ||
	    dialect_refuse_old_maps(shortcut->request->source->name, out_text(&text), &ignored))
		return false;
	mentions_scan(shortcut->mentions, out_text(&text));
	return true;
}

/* The kernel's type would have to be renamed, which is too late once it is precompiled. */
static bool redefines_a_type(struct shortcut *shortcut)
{
	AUTO(mentions_free) struct mentions declared = {};

	mentions_scan(&declared, out_text(&shortcut->header.kernel_types));
	vec_for_each(name, &shortcut->mentions->names.entries)
		if ((*name)->value & (MENTION_DEFINITION | MENTION_ENUMERATOR) &&
		    mentions_of(&declared, (*name)->bytes) & (MENTION_TAG | MENTION_ENUMERATOR))
			return true;
	return false;
}

static bool add_further_types(struct shortcut *shortcut)
{
	const struct mentions *earlier = &shortcut->header.mentions;
	AUTO(out_free) struct out types = {}, tracepoints = {};
	AUTO(mentions_free) struct mentions all = {};
	struct error ignored;

	if (redefines_a_type(shortcut) ||
	    tracepoint_types_generate(shortcut->mentions, &tracepoints, &ignored))
		return false;
	mentions_scan(&all, out_text(&tracepoints));
	mentions_merge(&all, shortcut->mentions);
	mentions_merge(&all, earlier);
	if (kernel_types_write(shortcut->request->btf_path, &all, earlier, &types, &ignored))
		return false;
	out_bytes(&types, tracepoints.data, tracepoints.size);
	return !clang_add_file(&shortcut->compiler, TRACEPOINT_TYPES, types.data, types.size,
			       &ignored);
}

/* A precompiled header does not keep what dump.h and plain.h have pushed. */
static bool lacks_pushed_macro(struct compiled *result)
{
	return strstr(out_text(&result->messages), "pop_macro");
}

static bool compile(struct shortcut *shortcut, const char *code, struct compiled *result)
{
	const bool preprocesses = !shortcut->request->is_spelt_out || !is_plain_to_see(code);
	AUTO(clang_run_free) struct clang_run first = {}, second = {};
	const struct out *text = &shortcut->request->source->text;
	struct error ignored;

	if (preprocesses && (clang_add_headers(&shortcut->preprocessor, true, &ignored) ||
			     clang_start(&shortcut->preprocessor, "-E", text, &first, &ignored)))
		return false;
	if (clang_add_headers(&shortcut->compiler, false, &ignored) ||
	    !precompiled_offer(&shortcut->header, &shortcut->compiler) ||
	    clang_start_early(&shortcut->compiler, "-c", text, &second, &ignored) ||
	    (preprocesses && !scan_preprocessed(shortcut, &first)))
		return false;
	if (!preprocesses)
		scan_unexpanded(shortcut->mentions, code);
	/* Without preprocessing, a warning may be about a type that was overlooked. */
	return add_further_types(shortcut) &&
	       !clang_finish(&second, &result->object, &result->messages, &ignored) &&
	       (preprocesses || !result->messages.size) && !lacks_pushed_macro(result) &&
	       !senders_include_unable(&result->object);
}

bool shortcut_compile(const struct shortcut_request *request, struct mentions *mentions,
		      struct compiled *result)
{
	const struct clang *model = request->model;
	AUTO(shortcut_free)
	struct shortcut shortcut = {
		request,
		.preprocessor = clang_like(model, model->arguments.count),
		.compiler = clang_like(model, model->arguments.count),
		.mentions = mentions,
	};
	AUTO_FREE char *text = xstrndup(request->source->text.data, request->source->text.size);
	const char *code = take_includes(text, &shortcut.header.lines);

	if (shortcut.header.lines.size &&
	    precompiled_get(model, request->btf_path, &shortcut.header) &&
	    compile(&shortcut, code, result))
		return true;
	mentions_free(mentions);
	result->object.size = result->messages.size = 0;
	return false;
}
