/* `list`: probes and events, each spelled as SEC() or -e takes it. */
#include <fnmatch.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/containers/intern.h"
#include "base/guard.h"
#include "base/text/escape.h"
#include "base/text/lines.h"
#include "base/text/units.h"
#include "cli/command.h"
#include "cli/commands/list_tools.h"
#include "cli/syntax.h"
#include "kernel/events/event_names.h"
#include "kernel/features.h"
#include "kernel/names.h"
#include "kernel/signatures.h"
#include "probes/arguments/layout.h"
#include "probes/usdt/variables.h"
#include "probes/user/binary.h"
#include "probes/user/functions.h"
#include "script/compile/tracepoint_types.h"
#include "script/explain/libbpf_log.h"
#include "script/script.h"

#define INDENT "    "

struct listing {
	const char *typed;
	const char *source_of; /* a built-in tool */
	bool verbose, tools;
	struct script_host host;
	bool has_file;

	const char *kind;    /* what each line starts with */
	const char *pattern; /* for the rest of it */
	struct out text, details;
	size_t count;
};

struct source {
	const char *kind;
	int (*list)(struct listing *listing, struct error *err);
	bool by_default; /* it is listed without being named */
};

static bool matches(const struct listing *listing, const char *name)
{
	return !strcmp(listing->pattern, name) || !fnmatch(listing->pattern, name, 0);
}

/* Adds a line: the kind, `prefix` and `name`. Then whatever details have been gathered. */
static void add_line(struct listing *listing, const char *prefix, const char *name)
{
	AUTO_FREE char *line =
		xasprintf("%s%s%s%s", listing->kind, *listing->kind ? "/" : "", prefix, name);

	escape_text(&listing->text, line, strlen(line));
	out_char(&listing->text, '\n');
	escape_lines(&listing->text, listing->details.data, listing->details.size);
	listing->details.size = 0;
	listing->count++;
}

static void add_event(const char *name, const char *group, void *context)
{
	struct listing *listing = context;

	if (!matches(listing, name))
		return;
	if (listing->verbose)
		out_printf(&listing->details, INDENT "%s\n", group);
	add_line(listing, "", name);
}

static int list_events(struct listing *listing, struct error *err)
{
	(void)err;
	event_names_each(add_event, listing);
	return 0;
}

/* Without a kind, they are spelled for -e: system:name. */
static int list_tracepoints(struct listing *listing, struct error *err)
{
	const site_list *all = kernel_tracepoints(err);
	AUTO_FREE char *pattern = xstrdup(listing->pattern);
	char *colon = strchr(pattern, ':');

	if (!all)
		return -1;
	if (colon)
		*colon = '/';
	vec_for_each(site, all) {
		AUTO_FREE char *name = xstrdup(site->name);
		char *slash = strchr(name, '/');

		if (fnmatch(pattern, name, 0) && fnmatch(pattern, slash + 1, 0))
			continue;
		if (listing->verbose &&
		    tracepoint_fields_describe(name, INDENT, &listing->details, err))
			return -1;
		if (!*listing->kind)
			*slash = ':';
		add_line(listing, "", name);
	}
	return 0;
}

static void list_names(struct listing *listing, const site_list *all,
		       void (*describe)(struct kernel_signatures *, const char *, const char *,
					struct out *))
{
	AUTO(kernel_signatures_free) struct kernel_signatures signatures = { 0 };
	AUTO(sites_free) site_list found = { 0 };
	const char *last = "";

	sites_select(&found, all, listing->pattern);
	sites_sort(&found);
	vec_for_each(site, &found) {
		if (!strcmp(site->name, last))
			continue;
		last = site->name;
		if (listing->verbose)
			describe(&signatures, site->name, INDENT, &listing->details);
		add_line(listing, "", site->name);
	}
}

static int list_raw_tracepoints(struct listing *listing, struct error *err)
{
	(void)err;
	list_names(listing, kernel_raw_tracepoints(), kernel_describe_tracepoint);
	return 0;
}

static int list_kprobes(struct listing *listing, struct error *err)
{
	if (kernel_require(FEATURE_KPROBES, err))
		return -1;
	list_names(listing, kernel_traceable_functions(), kernel_describe_function);
	return 0;
}

/* Lacking the privileges for a trial is no reason to hide the functions. */
static int list_fentry(struct listing *listing, struct error *err)
{
	if (kernel_require(FEATURE_FENTRY, err) && err->code == EOPNOTSUPP)
		return -1;
	list_names(listing, kernel_typed_functions(), kernel_describe_function);
	return 0;
}

static int list_functions(struct listing *listing, struct error *err)
{
	return kernel_require(FEATURE_KPROBES, err) ? list_fentry(listing, err) :
						      list_kprobes(listing, err);
}

/* A pattern for a file's probes: FILE, or FILE:PATTERN. */
struct file_listing {
	struct listing *listing;
	int fd;
	char *path, *prefix;
	const char *pattern;
};

static int file_listing_open(struct file_listing *file, struct listing *listing, struct error *err)
{
	AUTO_FREE char *name = NULL;

	*file = (struct file_listing){ .listing = listing, .pattern = "*" };
	if (strchr(listing->pattern, ':') ||
	    (listing->host.pids.count && is_wildcard(listing->pattern)))
		file->pattern = user_target_split(listing->pattern, &listing->host, &name);
	else
		name = xstrdup(listing->pattern);
	if (!*file->pattern)
		file->pattern = "*";
	file->prefix = xasprintf("%s:", name);
	file->fd = -1;
	if (is_wildcard(name)) {
		fail_usage(err, "name one program or library");
		return error_hint(err, "as in: bpftrace-lite list '%s/libc:*'", listing->kind);
	}
	file->fd = user_binary_open(name, &listing->host, &file->path, err);
	listing->has_file |= file->fd >= 0;
	return file->fd < 0 ? -1 : 0;
}

static void file_listing_close(struct file_listing *file)
{
	guard_close(&file->fd);
	free(file->path);
	free(file->prefix);
}

static void describe_function(struct out *out, const struct user_functions *functions,
			      const struct user_function *function, bool is_mangled)
{
	AUTO(layout_free) struct layout layout = {};

	if (!(function->flags & FUNCTION_INDIRECT))
		layout_of_function(functions, subprograms_open(functions), function, &layout);
	layout_describe(&layout, INDENT, out);
	if (is_mangled)
		lines_printf(out, INDENT "%s\n", function->name);
	lines_printf(out, INDENT "at %#llx in %s\n", function->offset, functions->path);
}

static int by_name(const void *left, const void *right)
{
	const struct user_function *const *a = left, *const *b = right;

	return strcmp((*a)->name, (*b)->name) ?: COMPARE(*a, *b);
}

static int list_uprobes(struct listing *listing, struct error *err)
{
	AUTO(file_listing_close) struct file_listing file;
	AUTO(user_functions_free) struct user_functions functions = {};
	user_function_refs found = {};
	const char *last = "";

	if (file_listing_open(&file, listing, err) ||
	    user_functions_read(file.fd, file.path, &listing->host, &functions, err))
		return -1;
	user_functions_find(&functions, file.pattern, &found);
	vec_sort(&found, by_name);
	vec_for_each(item, &found) {
		const struct user_function *function = *item;
		AUTO_FREE char *source = user_function_source_name(function->name, true);
		const bool has_suffix = function->name[user_function_stem_length(function)];

		if (!strcmp(function->name, last))
			continue;
		last = function->name;
		if (listing->verbose)
			describe_function(&listing->details, &functions, function,
					  source && !has_suffix);
		add_line(listing, file.prefix, source && !has_suffix ? source : function->name);
	}
	vec_free(&found);
	subprograms_forget();
	return 0;
}

/* An argument is marked if any site of the probe has it out of reach. */
static void describe_usdt(struct out *out, const struct user_functions *functions,
			  const usdt_note_list *notes, const struct usdt_note *probe)
{
	struct usdt_argument shown[USDT_ARGUMENTS_MAX], other[USDT_ARGUMENTS_MAX];
	const u32 count = usdt_site_arguments(functions, probe, shown);

	vec_for_each(note, notes) {
		if (note == probe || strcmp(note->name, probe->name) != 0 ||
		    strcmp(note->provider, probe->provider) != 0)
			continue;
		for (u32 i = usdt_site_arguments(functions, note, other); i--;)
			if (i < count && other[i].obstacle)
				shown[i] = other[i];
	}
	for (u32 i = 0; i < count; i++) {
		out_printf(out, INDENT "%c%u arg%u", shown[i].type, shown[i].size * CHAR_BIT, i);
		if (shown[i].obstacle)
			lines_printf(out, " (unreadable as %.*s: %s)", shown[i].operand_length,
				     shown[i].operand, shown[i].obstacle);
		out_char(out, '\n');
	}
}

static int list_usdt(struct listing *listing, struct error *err)
{
	AUTO(file_listing_close) struct file_listing file;
	AUTO(user_functions_free) struct user_functions functions = {};
	AUTO(intern_free) struct intern seen = {};
	usdt_note_list notes = {};

	if (file_listing_open(&file, listing, err) ||
	    user_functions_read(file.fd, file.path, &listing->host, &functions, err))
		return -1;
	usdt_notes_read(&functions.file, &notes);
	vec_for_each(note, &notes) {
		AUTO_FREE char *name = xasprintf("%s:%s", note->provider, note->name);

		if ((!usdt_note_matches(note, file.pattern) && fnmatch(file.pattern, name, 0)) ||
		    intern_bytes(&seen, name, strlen(name))->value++)
			continue;
		if (listing->verbose)
			describe_usdt(&listing->details, &functions, &notes, note);
		add_line(listing, file.prefix, name);
	}
	vec_free(&notes);
	return 0;
}

static const struct source sources[] = {
	{ "", list_events, true },
	{ "tracepoint", list_tracepoints, true },
	{ "tp", list_tracepoints, false },
	{ "raw_tp", list_raw_tracepoints, true },
	{ "raw_tracepoint", list_raw_tracepoints, false },
	{ "tp_btf", list_raw_tracepoints, false },
	{ "kprobe", list_kprobes, true },
	{ "kretprobe", list_kprobes, false },
	{ "fentry", list_fentry, true },
	{ "fexit", list_fentry, false },
	{ "entry", list_functions, false },
	{ "return", list_functions, false },
	{ "perf_event", list_events, false },
	{ "uprobe", list_uprobes, false },
	{ "uretprobe", list_uprobes, false },
	{ "usdt", list_usdt, false },
};

static int list_kind(struct listing *listing, const char *kind,
		     int (*list)(struct listing *, struct error *), struct error *err)
{
	listing->kind = kind;
	return list(listing, err);
}

static int list_file(struct listing *listing, struct error *err)
{
	if (list_kind(listing, "uprobe", list_uprobes, err))
		return -1;
	return list_kind(listing, "usdt", list_usdt, err);
}

static void list_defaults(struct listing *listing, bool tell_of_gaps)
{
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (sources[i].by_default &&
		    list_kind(listing, sources[i].kind, sources[i].list, &err) && tell_of_gaps &&
		    err.code != EOPNOTSUPP)
			notice(AS_LINES, err.message);
}

static int list_all(struct listing *listing, struct error *err)
{
	const char *typed = listing->typed;
	const size_t length = strcspn(typed, "/:");
	AUTO_FREE char *part = xasprintf("*%s*", typed);
	struct error ignored;

	for (size_t i = 0; length && i < ARRAY_SIZE(sources); i++) {
		if (strlen(sources[i].kind) != length ||
		    strncmp(typed, sources[i].kind, length) != 0)
			continue;
		listing->pattern = typed[length] && typed[length + 1] ? typed + length + 1 : "*";
		return list_kind(listing, sources[i].kind, sources[i].list, err);
	}
	listing->pattern = typed;
	if (strchr("/.:", *typed) || (listing->host.pids.count && !strchr(typed, ':')))
		return list_file(listing, err);
	if (typed[length] == ':')
		list_kind(listing, "", list_tracepoints, &ignored);
	else
		list_defaults(listing, true);
	if (!listing->count)
		list_file(listing, &ignored);
	if (!listing->count && !is_wildcard(typed)) {
		listing->pattern = part;
		list_defaults(listing, false);
	}
	return 0;
}

static int parse_pid(const char *text, void *pids, struct error *err)
{
	u64 pid;

	if (parse_unsigned(text, 1, INT_MAX, &pid, err))
		return -1;
	vec_push((u32_list *)pids, pid);
	return 0;
}

static int list_probes(struct listing *listing, struct error *err)
{
	if (list_all(listing, err))
		return -1;
	if (!listing->count) {
		fail(err, "nothing matches %s", listing->typed);
		return error_hint(err, "a * stands for any text; quote it from the shell");
	}
	if (listing->host.pids.count && !listing->has_file) {
		fail_usage(err, "--pid would have no effect: %s names no program or library",
			   listing->typed);
		return error_hint(err, "the kernel's probes are the same for every process");
	}
	return 0;
}

static int list_built_in(struct listing *listing, struct error *err)
{
	if (listing->verbose || listing->host.pids.count)
		return fail_usage(err,
				  "--verbose and --pid would have no effect on built-in tools");
	if (!listing->source_of)
		return list_tools(listing->typed, &listing->text, err);
	if (strcmp(listing->typed, "*") != 0 || listing->tools)
		return fail_usage(err, "--source takes one tool, and no pattern or --tools");
	return list_tool_source(listing->source_of, &listing->text, err);
}

static int print_listing(struct listing *listing, struct error *err)
{
	if (listing->tools || listing->source_of ? list_built_in(listing, err) :
						   list_probes(listing, err))
		return -1;
	if (out_write(&listing->text, STDOUT_FILENO) && errno != EPIPE)
		return fail_errno(err, "cannot write the list");
	return 0;
}

int command_list(int argc, char **argv)
{
	struct listing listing = { 0 };
	struct syntax syntax = {
		.usage = "[PATTERN]",
		.doc = "List probes and events, spelled as SEC() and -e take them, or the built-in "
		       "tools.\v"
		       "Examples:\n"
		       "  bpftrace-lite list --tools tcp     # what `run NAME` takes\n"
		       "  bpftrace-lite list openat          # whatever has that in its name\n"
		       "  bpftrace-lite list -v 'tracepoint/sched/*'\n"
		       "  bpftrace-lite list -v 'kprobe/vfs_*'\n"
		       "  bpftrace-lite list 'sched:*'       # tracepoints, for -e\n"
		       "  bpftrace-lite list 'libc:*alloc'   # a file's functions and USDT probes",
		.operand = &listing.typed,
	};
	struct error err;
	int status;

	option_flag(&syntax, "verbose", 'v', &listing.verbose,
		    "Show each probe's arguments or fields");
	option_parsed(&syntax, "pid", 'p', "PID", parse_pid, &listing.host.pids,
		      "Find programs and libraries as this process sees them");
	option_flag(&syntax, "tools", 0, &listing.tools, "List the built-in tools, a line each");
	option_text(&syntax, "source", 0, "TOOL", &listing.source_of,
		    "Print a built-in tool's script, to read or to change");
	syntax_parse(&syntax, argc, argv);
	if (!listing.typed || !*listing.typed)
		listing.typed = "*";
	libbpf_log_start(false);
	status = print_listing(&listing, &err) ? report_error(&err) : 0;
	out_free(&listing.text);
	out_free(&listing.details);
	vec_free(&listing.host.pids);
	kernel_names_forget();
	return status;
}
