#include "probes/kinds/kernel_functions.h"

#include <errno.h>

#include "base/guard.h"

/* A probe on these would fire inside the code that runs probes. */
static bool is_reentered(const char *name)
{
	static const char *const prefixes[] = {
		"rcu_read_",	   "__rcu_read_",    "rcu_is_watching", "migrate_enable",
		"migrate_disable", "preempt_count_", "__bpf_prog_",	"bpf_dispatcher_",
		"arch_cpu_idle",   "default_idle",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

void function_select_safely(struct probe *probe, const site_list *all, const char *pattern)
{
	AUTO(sites_free) site_list matches = { 0 };

	sites_select(&matches, all, pattern);
	sites_sort(&matches);
	vec_for_each(site, &matches)
		if (!is_reentered(site->name))
			sites_add(&probe->sites, site->name, site->where);
}

int function_unknown(const char *name, const site_list *known, struct error *err)
{
	const size_t length = strlen(name);

	if (is_wildcard(name))
		fail(err, "no kernel function matches %s", name);
	else
		fail(err, "the kernel has no function %s", name);
	err->code = ENOENT;
	vec_for_each(site, known)
		if (!strncmp(site->name, name, length) && site->name[length] == '.')
			return error_hint(err,
					  "the compiler made it %s, whose arguments may differ",
					  site->name);
	return sites_suggest(known, name, err);
}

int function_is_closed(const char *name, struct error *err)
{
	fail(err, "the kernel keeps probes out of %s", name);
	err->code = EOPNOTSUPP;
	return error_hint(err, "try its caller, or a tracepoint");
}
