/*
 * Uprobes and USDT probes. Breakpoints go into every process that maps the file, and the header's
 * calls filter by target: the kernel can confine them to a process, but not to one with its later
 * children. An inherited uprobe event names the task that it was made for, and the scheduler swaps
 * such events between related tasks, so that one's exit would silently end another's tracing.
 */
#include <bpf/bpf.h>
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/features.h"
#include "probes/probe.h"
#include "probes/user/binary.h"
#include "probes/user/functions.h"

#define FD_PATH_SIZE 32

/* Opens the file, and returns the part of the target after it. */
static const char *open_binary(struct probe *probe, char **path, struct error *err)
{
	AUTO_FREE char *file = NULL;
	const char *rest = user_target_split(probe->target, &file);

	if (trial_uprobes(err))
		return NULL;
	if (probe->options->confine_uprobes && probe->host->pids.count != 1) {
		fail_usage(err, "--confine-uprobes needs one process as the target");
		return NULL;
	}
	probe->binary = user_binary_open(file, probe->host, path, err);
	return probe->binary < 0 ? NULL : rest;
}

/* The kernel takes a path, and this one leads to the file that we read. */
static const char *binary_path(const struct probe *probe, char path[FD_PATH_SIZE])
{
	snprintf(path, FD_PATH_SIZE, "/proc/self/fd/%d", probe->binary);
	return path;
}

static int confining_pid(const struct probe *probe)
{
	return probe->options->confine_uprobes ? (int)probe->host->pids.items[0] : -1;
}

/*
 * Only running an IFUNC's resolver tells which code this CPU gets, and we run no stranger's. But of
 * the libraries that the tool itself uses, libc and libm among them, the loader has the answer.
 */
static u64 resolve_indirect(const struct probe *probe, const struct probe_site *resolver)
{
	AUTO_FREE char *name = xstrndup(resolver->name, strcspn(resolver->name, "@"));
	const char *version = strchr(resolver->name, '@');
	const char *code =
		version ? dlvsym(RTLD_DEFAULT, name, version + 1) : dlsym(RTLD_DEFAULT, name);
	struct stat ours, theirs;
	Dl_info library;

	if (!code || !dladdr(code, &library) || stat(library.dli_fname, &ours) ||
	    fstat(probe->binary, &theirs) || ours.st_dev != theirs.st_dev ||
	    ours.st_ino != theirs.st_ino)
		return 0;
	return user_file_offset(probe->binary, code - (const char *)library.dli_fbase);
}

/* Returns whether any was left out. */
static bool select_indirect(struct probe *probe, const site_list *all, const char *pattern)
{
	AUTO(sites_free) site_list matches = { 0 };
	bool unresolved = false;

	user_functions_select(&matches, all, pattern);
	vec_for_each(resolver, &matches) {
		const u64 offset = resolve_indirect(probe, resolver);

		if (offset)
			sites_add(&probe->sites, resolver->name, offset);
		unresolved |= !offset;
	}
	sites_drop_aliases(&probe->sites);
	return unresolved;
}

static int unknown_function(const struct user_functions *functions, const char *path,
			    const char *name, struct error *err)
{
	AUTO(sites_free) site_list known = { 0 };

	sites_select(&known, &functions->indirect, "*");
	vec_for_each(site, &functions->plain) {
		AUTO_FREE char *source = user_function_source_name(site->name, strchr(name, '('));

		sites_add(&known, source ?: site->name, 0);
	}
	fail(err, "%s has no function %s", path, name);
	sites_suggest(&known, name, err);
	if (functions->stripped)
		error_hint(err,
			   "it is stripped: for more than it exports, install its debug symbols");
	return -1;
}

/* Takes +OFFSET off the name's end; operator+ keeps its own. */
static u64 take_offset(char *name)
{
	char *plus = strrchr(name, '+'), *end;
	const u64 offset = plus ? strtoull(plus + 1, &end, 0) : 0;

	if (!plus || end == plus + 1 || *end)
		return 0;
	*plus = '\0';
	return offset;
}

static int select_functions(struct probe *probe, const struct user_functions *functions,
			    const char *path, const char *name, struct error *err)
{
	char *end;
	const u64 address = strtoull(name, &end, 16);

	if (starts_with(name, "0x") && !*end) {
		sites_add(&probe->sites, name, user_file_offset(probe->binary, address));
		return probe->sites.items[0].where ? 0 :
						     fail(err, "%s has no code at %s", path, name);
	}
	user_functions_select(&probe->sites, &functions->plain, name);
	if (select_indirect(probe, &functions->indirect, name) && !is_wildcard(name)) {
		fail(err, "%s in %s is an IFUNC, which picks one of several functions at run time",
		     name, path);
		return error_hint(
			err, "probe those: `bpftrace-lite list 'uprobe/%s:*%s*'` may show them",
			path, name);
	}
	return probe->sites.count ? 0 : unknown_function(functions, path, name, err);
}

/* These have no return address to replace, or return twice through the one that they have. */
static bool breaks_on_return(const char *name)
{
	static const char *const names[] = { "_start",	    "setjmp",	   "_setjmp",
					     "sigsetjmp",   "__sigsetjmp", "getcontext",
					     "swapcontext", "__restore_rt" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

static int check_returns(struct probe *probe, const struct user_functions *functions,
			 const char *path, struct error *err)
{
	size_t kept = 0;

	vec_for_each(site, &probe->sites) {
		if (breaks_on_return(site->name))
			free(site->name);
		else
			probe->sites.items[kept++] = *site;
	}
	probe->sites.count = kept;
	if (functions->is_go)
		fail(err,
		     "a uretprobe can crash %s: Go moves and walks its stacks, and fails on the "
		     "return address that the probe plants",
		     path);
	else if (!kept)
		fail(err,
		     "a uretprobe on %s would crash its process: it does not return as functions "
		     "do",
		     probe->target);
	else
		return 0;
	return error_hint(err, "probe the function's entry only, or take the risk with --unsafe");
}

static int prepare_uprobe(struct probe *probe, struct error *err)
{
	AUTO(user_functions_free) struct user_functions functions = { 0 };
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *name = NULL;
	const char *rest = open_binary(probe, &path, err);
	u64 offset;

	if (!rest || user_functions_read(probe->binary, path, probe->host, &functions, err))
		return -1;
	name = xstrdup(rest);
	offset = take_offset(name);
	if (offset && probe_is(probe, PROBE_RETURN))
		return fail(err, "a uretprobe goes on a function's start, not at an offset");
	if (select_functions(probe, &functions, path, name, err))
		return -1;
	if (probe_is(probe, PROBE_RETURN) && !probe->options->unsafe &&
	    check_returns(probe, &functions, path, err))
		return -1;
	vec_for_each(site, &probe->sites)
		site->where += offset;
	probe->multi = trial_uprobe_multi();
	bpf_program__set_expected_attach_type(probe->program,
					      probe->multi ? ATTACH_UPROBE_MULTI : 0);
	return probe_check_site_count(probe, err);
}

/* The kernel refuses a whole link for one instruction that it cannot step over: find it by halves.
 */
static size_t link_at_once(struct probe *probe, const u64 *offsets, size_t count)
{
	char path[FD_PATH_SIZE];
	const int link = uprobe_multi_link(
		bpf_program__fd(probe->program), binary_path(probe, path), offsets, count,
		MAX(confining_pid(probe), 0), probe_is(probe, PROBE_RETURN));

	if (!probe_link_fd(probe, link))
		return 0;
	if (count == 1 || errno == EPERM || errno == EACCES || errno == EMFILE || errno == ESRCH)
		return count;
	return link_at_once(probe, offsets, count / 2) +
	       link_at_once(probe, offsets + count / 2, count - count / 2);
}

static size_t link_singly(struct probe *probe, const u64 *offsets, size_t count)
{
	char path[FD_PATH_SIZE];
	size_t refused = 0;

	for (size_t i = 0; i < count; i++) {
		struct perf_event_attr attr = {
			.type = probe_pmu_type("uprobe"),
			.config = probe_is(probe, PROBE_RETURN),
			.uprobe_path = (uintptr_t)binary_path(probe, path),
			.probe_offset = offsets[i],
		};
		const int event = probe_event_open(&attr, confining_pid(probe));

		refused += event < 0 || probe_link_event(probe, probe_add_event(probe, event));
	}
	return refused;
}

static int attach_uprobe(struct probe *probe, struct error *err)
{
	const size_t count = probe->sites.count;
	AUTO_FREE u64 *offsets = xcalloc(count, sizeof(*offsets));
	size_t refused;

	for (size_t i = 0; i < count; i++)
		offsets[i] = probe->sites.items[i].where;
	refused = (probe->multi ? link_at_once : link_singly)(probe, offsets, count);
	if (refused == count)
		return fail_errno(err, "cannot put a uprobe on %s", probe->target);
	probe_note_refusals(probe, refused);
	return (int)(count - refused);
}

static void add_usdt(const char *provider, const char *name, const char *arguments, void *list)
{
	AUTO_FREE char *both = xasprintf("%s:%s", provider, name);

	(void)arguments;
	sites_add(list, both, 0);
}

static int prepare_usdt(struct probe *probe, struct error *err)
{
	AUTO(sites_free) site_list all = { 0 };
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *pattern = NULL;
	const char *rest = open_binary(probe, &path, err);

	if (!rest)
		return -1;
	if (!bpf_object__find_map_by_name(probe->script->object, "__bpf_usdt_specs")) {
		fail(err, "a USDT program needs libbpf's support");
		return error_hint(err,
				  "add #include <bpf/usdt.bpf.h>, and declare it with BPF_USDT()");
	}
	usdt_each(probe->binary, add_usdt, &all);
	sites_sort(&all);
	pattern = xasprintf("%s%s", strchr(rest, ':') ? "" : "*:", rest);
	sites_select(&probe->sites, &all, pattern);
	if (probe->sites.count && usdt_semaphores_are_mapped_twice(probe->binary))
		notice("%s: probes that wait for a semaphore may stay silent in processes that "
		       "start later; link it with -z separate-loadable-segments",
		       path);
	if (probe->sites.count)
		return probe_check_site_count(probe, err);
	if (all.count)
		fail(err, "%s has no USDT probe %s", path, rest);
	else
		fail(err, "%s has no USDT probes", path);
	return sites_suggest(&all, rest, err);
}

/* libbpf tells the program where each site keeps its arguments, and has semaphores raised. */
static int attach_usdt(struct probe *probe, struct error *err)
{
	char path[FD_PATH_SIZE];

	vec_for_each(site, &probe->sites) {
		AUTO_FREE char *provider = xstrndup(site->name, strcspn(site->name, ":"));
		struct bpf_link *link = bpf_program__attach_usdt(
			probe->program, confining_pid(probe), binary_path(probe, path), provider,
			site->name + strlen(provider) + 1, NULL);

		if (!probe_link_managed(probe, link))
			continue;
		fail_errno(err, "cannot attach to the USDT probe %s", site->name);
		if (err->code == ENODEV)
			error_hint(err, "libbpf needs CPU 0 online for this, unless you give "
					"--confine-uprobes");
		return -1;
	}
	return (int)probe->sites.count;
}

const struct probe_family uprobe_family = {
	.type = BPF_PROG_TYPE_KPROBE,
	.example = "libc:malloc",
	.prepare = prepare_uprobe,
	.attach = attach_uprobe,
};

const struct probe_family usdt_family = {
	.type = BPF_PROG_TYPE_KPROBE,
	.example = "libc:libc:setjmp",
	.prepare = prepare_usdt,
	.attach = attach_usdt,
};
