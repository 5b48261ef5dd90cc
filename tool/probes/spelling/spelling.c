#include "probes/spelling/spelling.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/events/event_names.h"
#include "kernel/tracefs.h"
#include "probes/kinds/function.h"
#include "probes/sections.h"
#include "probes/usdt/variables.h"
#include "probes/user/binary.h"

#define SEPARATOR ".."

/* What a program or library has to probe. It is empty if the file cannot be read. */
struct user_file {
	int fd;
	struct user_functions functions;
	usdt_note_list notes;
};

static void user_file_read(struct user_file *file, const char *name, const struct script_host *host)
{
	AUTO_FREE char *path = NULL;
	struct error ignored;

	*file = (struct user_file){ .fd = user_binary_open(name, host, &path, &ignored) };
	if (file->fd >= 0 && !user_functions_read(file->fd, path, host, &file->functions, &ignored))
		usdt_notes_read(&file->functions.file, &file->notes);
}

static void user_file_close(struct user_file *file)
{
	vec_free(&file->notes);
	user_functions_free(&file->functions);
	guard_close(&file->fd);
}

static bool has_function(const struct user_file *file, const char *name)
{
	user_function_refs found = {};
	bool any;

	user_functions_find(&file->functions, name, &found);
	any = found.count;
	vec_free(&found);
	return any;
}

/* -1 if the file has no such probe. */
static int count_usdt_arguments(const struct user_file *file, const char *name)
{
	struct usdt_argument arguments[USDT_ARGUMENTS_MAX];
	int most = -1;

	vec_for_each(note, &file->notes) {
		const int count =
			usdt_note_matches(note, name) ?
				(int)usdt_site_arguments(&file->functions, note, arguments) :
				-1;

		most = MAX(most, count);
	}
	return most;
}

static bool has_probe(const struct user_file *file, const char *name)
{
	return has_function(file, name) || count_usdt_arguments(file, name) >= 0;
}

/* Unlike a C++ name, whose colons come in pairs. */
static bool has_lone_colon(const char *text)
{
	const char *colon = strchr(text, ':');

	return colon && colon[1] != ':';
}

static bool is_bare_name(const char *typed)
{
	return !strchr(typed, '/') && !has_lone_colon(typed);
}

static bool is_listed(const site_list *sites, const char *pattern)
{
	AUTO(sites_free) site_list found = {};

	if (sites)
		sites_select(&found, sites, pattern);
	return found.count;
}

/* For a name that is not beside its neighbour. */
static bool falls_to_kernel(const char *name, const struct spelt_probe *neighbour)
{
	if (is_wildcard(name) || !is_listed(kernel_text_symbols(), name))
		return false;
	notice("there is no %s beside %s: taking the kernel's function", name, neighbour->target);
	return true;
}

static void become(struct spelt_probe *probe, const char *kind, char *target)
{
	probe->kind = section_kind(kind);
	probe->target = target;
}

/* Without a `kind`, a function comes before a USDT probe of the same name. */
static void spell_in_file(const struct user_file *file, const char *file_name, const char *name,
			  const struct probe_kind *kind, struct spelt_probe *probe)
{
	const int arguments = count_usdt_arguments(file, name);
	const bool is_usdt = !has_function(file, name) && (arguments >= 0 || has_lone_colon(name));

	probe->kind = kind ?: section_kind(is_usdt ? "usdt" : "uprobe");
	probe->target = xasprintf("%s:%s", file_name, name);
	probe->file = xstrdup(file_name);
	probe->usdt_arguments = arguments;
}

static void spell_user_probe(const char *target, const struct probe_kind *kind,
			     const struct script_host *host, struct spelt_probe *probe)
{
	AUTO_FREE char *file_name = NULL;
	const char *name = user_target_split(target, host, &file_name);
	AUTO(user_file_close) struct user_file file;

	user_file_read(&file, file_name, host);
	spell_in_file(&file, file_name, name, kind, probe);
}

static bool spell_beside_user_probe(const char *typed, const struct spelt_probe *neighbour,
				    const struct script_host *host, struct spelt_probe *probe)
{
	const bool is_usdt = neighbour->kind->family == &usdt_family;
	const char *sibling = neighbour->target + strlen(neighbour->file) + 1;
	const int provider = is_usdt && strchr(sibling, ':') ? (int)strcspn(sibling, ":") + 1 : 0;
	AUTO_FREE char *provided = xasprintf("%.*s%s", provider, sibling, typed);
	AUTO(user_file_close) struct user_file file;

	user_file_read(&file, neighbour->file, host);
	if (file.fd >= 0 && !has_probe(&file, typed) &&
	    (!is_bare_name(typed) || falls_to_kernel(typed, neighbour)))
		return false;
	if (is_usdt && is_bare_name(typed) &&
	    (count_usdt_arguments(&file, provided) >= 0 || !has_probe(&file, typed)))
		spell_in_file(&file, neighbour->file, provided, neighbour->kind, probe);
	else if (is_bare_name(typed) || has_probe(&file, typed))
		spell_in_file(&file, neighbour->file, typed, NULL, probe);
	return probe->kind;
}

static void spell_syscall(const char *call, bool returns, struct spelt_probe *probe)
{
	become(probe, "tracepoint", syscall_tracepoint(call, returns));
	probe->was_syscall = true;
}

static bool tracepoint_exists(const struct spelt_probe *probe)
{
	AUTO_FREE char *path = xasprintf("events/%s", probe->target);
	struct error ignored;

	if (!strchr(probe->target, '/'))
		return is_listed(kernel_raw_tracepoints(), probe->target);
	return !faccessat(tracefs_root(&ignored), path, F_OK, 0);
}

static bool spell_beside(const char *typed, const struct spelt_probe *neighbour,
			 const struct script_host *host, struct spelt_probe *probe)
{
	const char *slash = strchr(neighbour->target, '/');

	if (neighbour->file)
		return spell_beside_user_probe(typed, neighbour, host, probe);
	if (!is_bare_name(typed) || neighbour->kind->family->hook != HOOK_TRACEPOINT)
		return false;
	if (neighbour->was_syscall && !starts_with(typed, "sys_"))
		spell_syscall(typed, false, probe);
	else
		become(probe, neighbour->kind->name,
		       xasprintf("%.*s%s", slash ? (int)(slash + 1 - neighbour->target) : 0,
				 neighbour->target, typed));
	if (tracepoint_exists(probe) || !falls_to_kernel(typed, neighbour))
		return true;
	spelt_probe_free(probe);
	*probe = (struct spelt_probe){ .usdt_arguments = -1 };
	return false;
}

/* A command may have the name of a system, as `cgroup` might. */
bool is_tracepoint_name(const char *typed, const struct script_host *host)
{
	AUTO_FREE char *system = xstrndup(typed, strcspn(typed, ":"));
	AUTO_FREE char *folder = xasprintf("events/%s/enable", system);
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int file = -1;
	struct error ignored;
	int root;
	u64 id;

	if (!*system || strchr(typed, '/') || !has_lone_colon(typed))
		return false;
	root = tracefs_root(&ignored);
	if (root < 0 || faccessat(root, folder, F_OK, 0))
		return false;
	if (!tracefs_event_id(system, typed + strlen(system) + 1, &id, &ignored))
		return true;
	file = user_binary_open(system, host, &path, &ignored);
	return file < 0;
}

static void spell_tracepoint(const char *target, struct spelt_probe *probe)
{
	char *colon;

	become(probe, "tracepoint", xstrdup(target));
	colon = strchr(probe->target, ':');
	if (colon)
		*colon = '/';
}

/* KIND/TARGET; but perf_event/ is no place that a thread passes, and may be a folder. */
static const struct probe_kind *leading_kind(const char *typed)
{
	const struct probe_kind *kind = strchr(typed, '/') ? section_kind(typed) : NULL;

	return kind && kind->family != &sampler_family && kind->family != &own_call_family ? kind :
											     NULL;
}

static void spell_section(const struct probe_kind *kind, const char *target,
			  const struct script_host *host, struct spelt_probe *probe)
{
	const bool is_function = kind->family == &function_family;
	const bool returns = kind->flags & PROBE_RETURN;

	if (is_function && starts_with(target, SYSCALL_TARGET))
		spell_syscall(target + strlen(SYSCALL_TARGET), returns, probe);
	else if (is_function && strchr(target, ':'))
		spell_user_probe(target, section_kind(returns ? "uretprobe" : "uprobe"), host,
				 probe);
	else if (kind->family == &uprobe_family || kind->family == &usdt_family)
		spell_user_probe(target, kind, host, probe);
	else if (kind->family == &tracepoint_family)
		spell_tracepoint(target, probe);
	else
		become(probe, kind->name, xstrdup(target));
}

void probe_spell(const char *typed, const struct spelt_probe *neighbour,
		 const struct script_host *host, struct spelt_probe *probe)
{
	const struct probe_kind *kind = leading_kind(typed);

	*probe = (struct spelt_probe){ .usdt_arguments = -1 };
	if (kind)
		spell_section(kind, strchr(typed, '/') + 1, host, probe);
	else if (neighbour && spell_beside(typed, neighbour, host, probe))
		return;
	else if (!strpbrk(typed, ":/") || starts_with(typed, SYSCALL_TARGET))
		spell_section(section_kind("entry"), typed, host, probe);
	else if (!strchr(typed, ':') || is_tracepoint_name(typed, host))
		spell_tracepoint(typed, probe);
	else
		spell_user_probe(typed, NULL, host, probe);
}

/* Not so a function whose name reads as a raw event, such as read: r and three hex digits. */
static bool is_sampled_event(const char *typed)
{
	const bool is_raw = *typed == 'r' && !typed[1 + strspn(typed + 1, "0123456789abcdef")];
	struct perf_event_attr attr = {};
	struct error ignored;

	return (!is_raw || strpbrk(typed, "0123456789")) && !is_wildcard(typed) &&
	       !starts_with(typed, SYSCALL_TARGET) && !event_name_parse(typed, &attr, &ignored) &&
	       attr.type != PERF_TYPE_TRACEPOINT;
}

void probe_spell_any(const char *typed, const struct script_host *host, struct spelt_probe *probe)
{
	const struct probe_kind *kind = section_kind(typed);
	const char *slash = strchr(typed, '/');

	*probe = (struct spelt_probe){ .usdt_arguments = -1 };
	if (!strcmp(typed, "BEGIN") || !strcmp(typed, "END"))
		become(probe, *typed == 'B' ? "btl.begin" : "btl.end", xstrdup(""));
	else if (starts_with(typed, "EVERY/"))
		become(probe, "btl.every", xstrdup(slash + 1));
	else if (kind && kind->family == &sampler_family)
		become(probe, kind->name, xstrdup(slash ? slash + 1 : ""));
	else if (!kind && is_sampled_event(typed))
		become(probe, "perf_event", xstrdup(typed));
	else
		probe_spell(typed, NULL, host, probe);
}

void spelt_probe_free(struct spelt_probe *probe)
{
	free(probe->target);
	free(probe->file);
}

/* Go has names such as main.glob..func1, and Rust's mangled ones have ".." for "::". */
static const char *separator_after_name(const struct user_file *file, const char *name)
{
	for (const char *at = name; (at = strstr(at, SEPARATOR)); at++) {
		AUTO_FREE char *before = xstrndup(name, at - name);

		if (has_probe(file, before))
			return at;
	}
	return strstr(name, SEPARATOR);
}

static const char *separator_outside_paths(const char *text)
{
	for (const char *at = text; (at = strstr(at, SEPARATOR)); at++)
		if (at[strlen(SEPARATOR)] != '/' || (at != text && at[-1] != '/'))
			return at;
	return NULL;
}

const char *probe_pair_separator(const char *typed, const struct script_host *host)
{
	const char *target = leading_kind(typed) ? strchr(typed, '/') + 1 : typed;
	AUTO(user_file_close) struct user_file file = { .fd = -1 };
	AUTO_FREE char *file_name = NULL;
	const char *name;

	if (!strstr(target, SEPARATOR) || !strchr(target, ':'))
		return separator_outside_paths(target);
	name = user_target_split(target, host, &file_name);
	user_file_read(&file, file_name, host);
	if (file.fd < 0)
		return separator_outside_paths(target);
	return has_function(&file, name) ? NULL : separator_after_name(&file, name);
}
