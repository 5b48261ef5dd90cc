#include "probes/probe.h"

#include <errno.h>
#include <sched.h>

#include "kernel/events/perf_event.h"
#include "kernel/privileges.h"

int probe_blame(const struct probe *probe, struct error *err)
{
	if (err->code == EPERM || err->code == EACCES)
		explain_denial(err);
	return error_prefix(err, "%s: program %s", probe->script->name, probe_name(probe));
}

bool probe_may_lack(const struct probe *probe, const struct error *why)
{
	return probe_is_optional(probe) && (why->code == ENOENT || why->code == EOPNOTSUPP);
}

int probe_check_site_count(const struct probe *probe, struct error *err)
{
	const size_t limit = probe->multi ? MAX_SITES_AT_ONCE : MAX_SITES_SINGLY;

	if (probe->sites.count <= limit)
		return 0;
	fail(err, "%s matches %zu probes, and the limit is %zu%s", probe->target,
	     probe->sites.count, limit,
	     probe->multi ? "" : " where the kernel attaches them one by one");
	return error_hint(err, "narrow the pattern; `bpftrace-lite list` shows what it matches");
}

void probe_note_refusals(struct probe *probe, size_t refused)
{
	probe->refused = refused;
	if (refused)
		notice("%s: program %s: the kernel refused %zu of the %zu probes that match %s",
		       probe->script->name, probe_name(probe), refused, probe->sites.count,
		       probe->target);
}

/*
 * The event stays disabled: the kernel runs its program anyway, and on every CPU. It must be opened
 * on an online CPU, and the one that we are running on is sure to be that.
 */
int probe_event_open(struct perf_event_attr *attr, int pid)
{
	attr->size = sizeof(*attr);
	attr->disabled = 1;
	return perf_open(attr, pid, pid < 0 ? sched_getcpu() : -1, 0);
}
