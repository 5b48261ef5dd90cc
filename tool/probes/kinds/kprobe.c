/* Kprobes and kretprobes: on a function, a system call or a wildcard. */
#include <bpf/bpf.h>
#include <linux/perf_event.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "kernel/features.h"
#include "probes/kinds/kprobe_definitions.h"
#include "probes/kinds/function.h"
#include "probes/kinds/kernel_functions.h"
#include "probes/links.h"
#include "kernel/events/pmu.h"

/* A multi-link may follow only two calls for each function and CPU: too few, with few functions. */
#define FEW_TO_TIME 32

static int open_by_pmu(const struct probe *probe, const struct probe_site *site)
{
	const size_t length = strcspn(site->name, "+");
	AUTO_FREE char *function = xstrndup(site->name, length);
	struct perf_event_attr attr = {
		.type = pmu_type("kprobe"),
		.config = probe_is(probe, PROBE_RETURN),
		.kprobe_func = site->where ? 0 : (uintptr_t)function,
		.probe_offset = site->where ?: strtoull(site->name + length, NULL, 0),
	};

	return probe_event_open(&attr, -1);
}

/* Returns how many sites refused, with the errno of the last. */
static size_t open_events(struct probe *probe)
{
	size_t refused = 0;

	if (probe_is(probe, PROBE_RETURN) || probe->sites.count > 1) {
		char *definition;
		const int event = kprobe_define(&probe->sites, probe_is(probe, PROBE_RETURN),
						&definition, &refused);

		if (event >= 0) {
			probe_add_event(probe, event)->definition = definition;
			return refused;
		}
		refused = 0;
	}
	vec_for_each(site, &probe->sites) {
		const int event = open_by_pmu(probe, site);

		if (event < 0)
			refused++;
		else
			probe_add_event(probe, event);
	}
	return refused;
}

static int refuse_function(const char *function, struct error *err)
{
	fail_errno(err, "cannot put a kprobe on %s", function);
	if (err->code != EINVAL && err->code != EILSEQ)
		return -1;
	if (strchr(function, '+'))
		return error_hint(err,
				  "the offset must be that of an instruction, in an entry probe");
	return function_is_closed(function, err);
}

/* Opens the kprobe right away: that is quicker than reading kallsyms, and is the only sure test. */
static int prepare_function(struct probe *probe, const char *function, struct error *err)
{
	AUTO_FREE char *name = xstrndup(function, strcspn(function, "+"));
	int cause;

	if (function[strcspn(function, " \t\n#;")])
		return function_unknown(function, &probe->sites, err);
	sites_add(&probe->sites, function, 0);
	if (!open_events(probe))
		return 0;
	cause = errno;
	sites_free(&probe->sites);
	if (cause == EPERM || cause == EACCES)
		return refuse_function(function, err);
	sites_select(&probe->sites, kernel_text_symbols(), name);
	if (!probe->sites.count)
		return function_unknown(name, kernel_text_symbols(), err);
	/* The kernel refuses a name that several static functions share: probe each by address. */
	if (cause == EADDRNOTAVAIL && !strcmp(name, function) &&
	    open_events(probe) < probe->sites.count)
		return 0;
	errno = cause;
	return refuse_function(function, err);
}

/*
 * ftrace lists the address of its call site, which kprobe.multi takes. On arm64 that is the second
 * instruction, where the kernel refuses a plain kprobe. So move each to its symbol's address.
 */
static void move_to_function_starts(site_list *sites, const char *pattern)
{
	AUTO(sites_free) site_list symbols = {};

	sites_select(&symbols, kernel_text_symbols(), pattern);
	vec_for_each(site, sites) {
		u64 start = 0;

		vec_for_each(symbol, &symbols)
			if (symbol->where <= site->where && !strcmp(symbol->name, site->name))
				start = MAX(start, symbol->where);
		site->where = start;
	}
}

static int prepare_wildcard(struct probe *probe, const char *pattern, struct error *err)
{
	size_t refused;

	function_select_safely(probe, kernel_traceable_functions(), pattern);
	if (!probe->sites.count)
		return function_unknown(pattern, &probe->sites, err);
	probe->multi = kernel_has(FEATURE_KPROBE_MULTI) &&
		       !(probe->options->per_function && probe->sites.count <= FEW_TO_TIME);
	if (probe_check_site_count(probe, err))
		return -1;
	if (probe->multi)
		return bpf_program__set_expected_attach_type(probe->program,
							     BPF_TRACE_KPROBE_MULTI);
	if (probe->sites.items[0].where)
		move_to_function_starts(&probe->sites, pattern);
	refused = open_events(probe);
	if (refused == probe->sites.count)
		return refuse_function(pattern, err);
	probe_note_refusals(probe, refused);
	return 0;
}

/* Some loaders add the architecture's prefix. Scripts from before Linux 4.17 needed none. */
static int prepare_bare_syscall(struct probe *probe)
{
	AUTO_FREE char *function = xasprintf(SYSCALL_PREFIX "%s", probe->target + strlen("sys_"));

	if (prepare_function(probe, function, &(struct error){}))
		return -1;
	notice("%s: taking %s as %s, whose one argument is the caller's pt_regs",
	       probe->script->name, probe->target, function);
	return 0;
}

static int prepare_kprobe(struct probe *probe, struct error *err)
{
	AUTO_FREE char *function = xasprintf(
		"%s%s", probe_is(probe, PROBE_SYSCALL) ? SYSCALL_PREFIX : "", probe->target);

	if (function_require_family(probe, err))
		return -1;
	/* Undo the multi-link attach type that libbpf sets for kprobe.multi sections. */
	bpf_program__set_expected_attach_type(probe->program, 0);
	if (is_wildcard(function))
		return prepare_wildcard(probe, function, err);
	if (!prepare_function(probe, function, err))
		return 0;
	if (err->code == ENOENT && !probe->script->uses_header && starts_with(function, "sys_"))
		return prepare_bare_syscall(probe);
	return -1;
}

static int link_at_once(struct probe *probe)
{
	const site_list *sites = &probe->sites;
	AUTO_FREE const char **names = xcalloc(sites->count, sizeof(*names));
	AUTO_FREE unsigned long *addresses = xcalloc(sites->count, sizeof(*addresses));
	LIBBPF_OPTS(bpf_link_create_opts, options, .kprobe_multi.cnt = sites->count);

	for (size_t i = 0; i < sites->count; i++) {
		names[i] = sites->items[i].name;
		addresses[i] = sites->items[i].where;
	}
	if (addresses[0])
		options.kprobe_multi.addrs = addresses;
	else
		options.kprobe_multi.syms = names;
	if (probe_is(probe, PROBE_RETURN))
		options.kprobe_multi.flags = BPF_F_KPROBE_MULTI_RETURN;
	return probe_link_fd(probe, bpf_link_create(bpf_program__fd(probe->program), 0,
						    BPF_TRACE_KPROBE_MULTI, &options));
}

static int attach_kprobe(struct probe *probe, struct error *err)
{
	vec_for_each(link, &probe->links)
		if (probe_link_event(probe, link, 0))
			return fail_errno(err, "cannot attach to %s", probe->target);
	if (probe->multi && link_at_once(probe))
		return fail_errno(err, "cannot attach to %s", probe->target);
	return (int)(probe->sites.count - probe->refused);
}

const struct probe_family kprobe_family = {
	.type = BPF_PROG_TYPE_KPROBE,
	.hook = HOOK_FUNCTION,
	.cost = 1,
	.example = "vfs_read",
	.prepare = prepare_kprobe,
	.attach = attach_kprobe,
};
