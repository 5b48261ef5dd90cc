#include "probes/spelling/functions.h"

#include "base/alloc.h"
#include "base/guard.h"
#include "probes/kinds/function.h"
#include "probes/sections.h"
#include "probes/user/binary.h"
#include "probes/user/functions.h"

/* Telling a function from a USDT probe takes reading the file's symbols, so look first. */
static bool is_plainly_user_function(const char *typed, const struct script_host *host)
{
	const bool may_be_usdt = strchr(typed, ':') != strrchr(typed, ':') && !strstr(typed, "::");

	return strchr(typed, ':') && !may_be_usdt && !section_kind(typed) &&
	       !is_tracepoint_name(typed, host);
}

static char *refuse(const char *typed, const struct spelt_probe *probe, struct error *err)
{
	fail_usage(err, "%s is no function, and has no return to time it to", typed);
	if (probe->kind->family == &sampler_family)
		error_hint(err, "`bpftrace-lite profile -e %s` samples it", probe->target);
	else
		error_hint(err, "name the probe that ends it: %s..END", typed);
	return NULL;
}

char *function_spell(const char *typed, const struct script_host *host,
		     enum probe_mechanism *mechanism, struct error *err)
{
	AUTO(spelt_probe_free) struct spelt_probe probe = {};
	const struct probe_family *family;
	const char *call;

	if (is_plainly_user_function(typed, host))
		return xstrdup(typed);
	probe_spell_any(typed, host, &probe);
	family = probe.kind->family;
	call = syscall_of_tracepoint(probe.target, false) ?:
							    syscall_of_tracepoint(probe.target, true);
	if (family == &tracepoint_family && call)
		return xasprintf(SYSCALL_TARGET "%s", call);
	if (family != &function_family && family != &uprobe_family && family->hook != HOOK_FUNCTION)
		return refuse(typed, &probe, err);
	if (family->hook == HOOK_FUNCTION && *mechanism == MECHANISM_ANY)
		*mechanism = family == &kprobe_family ? MECHANISM_KPROBE : MECHANISM_FENTRY;
	return xasprintf("%s%s", probe.kind->flags & PROBE_SYSCALL ? SYSCALL_PREFIX : "",
			 probe.target);
}

bool function_is_pattern(const char *target, const struct script_host *host)
{
	AUTO(user_functions_free) struct user_functions functions = {};
	AUTO_FREE char *file = NULL;
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int fd = -1;
	struct error ignored;
	const char *name;

	if (starts_with(target, SYSCALL_TARGET))
		return is_wildcard(target) || strchr(target, ',');
	if (!is_wildcard(target) || !strchr(target, ':'))
		return is_wildcard(target);
	name = user_target_split(target, host, &file);
	fd = user_binary_open(file, host, &path, &ignored);
	return fd >= 0 && !user_functions_read(fd, path, host, &functions, &ignored) &&
	       user_name_is_pattern(&functions, name);
}
