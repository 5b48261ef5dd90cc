/* USDT probes. */
#include "base/alloc.h"
#include "base/guard.h"
#include "probes/links.h"
#include "probes/user/breakpoints.h"
#include "probes/user/functions.h"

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
	const char *rest = breakpoints_open_binary(probe, &path, err);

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
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", probe->binary);
	const int pid = probe->options->confine_uprobes ? (int)probe->host->pids.items[0] : -1;

	vec_for_each(site, &probe->sites) {
		AUTO_FREE char *provider = xstrndup(site->name, strcspn(site->name, ":"));
		struct bpf_link *link =
			bpf_program__attach_usdt(probe->program, pid, path, provider,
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

const struct probe_family usdt_family = {
	.type = BPF_PROG_TYPE_KPROBE,
	.example = "libc:libc:setjmp",
	.prepare = prepare_usdt,
	.attach = attach_usdt,
};
