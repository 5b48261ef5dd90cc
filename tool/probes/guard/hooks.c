#include "probes/guard/hooks.h"

#include <fnmatch.h>

static const char *const own_tracepoints[] = {
	"sys_enter*",	      "sys_exit*",	    "sched_process_exec",
	"sched_process_exit", "sched_process_fork", "task_newtask",
	"task_rename",	      "page_fault_user",    "page_fault_kernel",
	"signal_deliver",     "mmap_lock_*",	    "mm_vmscan_direct_reclaim_*",
	"module_load",	      "cap_capable",	    NULL,
};

static const char *const own_functions[] = {
	"__*64_sys_*",
	"ksys_*",
	"do_sys_*",
	"vfs_*",
	"*_file_read_iter",
	"*_file_write_iter",
	"*_file_open",
	"*_sync_file",
	"*_file_fsync",
	"*_sendmsg",
	"*_recvmsg",
	"security_file_open",
	"security_inode_create",
	"security_socket_connect",
	"cap_capable",
	"tcp_v[46]_connect",
	"inet_bind",
	"inet6_bind",
	"inet_listen",
	"inet_csk_accept",
	"handle_mm_fault",
	"do_filp_open",
	"do_unlinkat",
	"do_nanosleep",
	"do_exit",
	"kernel_clone",
	NULL,
};

/* A tracepoint is matched without its system. */
static bool name_matches(const char *name, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, basename(name), 0))
		patterns++;
	return *patterns;
}

static bool all_sites_match(const struct probe *probe, const char *const *patterns)
{
	vec_for_each(site, &probe->sites)
		if (!name_matches(site->name, patterns))
			return false;
	return probe->sites.count || (probe->target && name_matches(probe->target, patterns));
}

bool hooks_fire_in_own_task(const struct probe *probe)
{
	const struct probe_family *family = probe->kind->family;

	if (family == &uprobe_family || family == &usdt_family || family == &sampler_family ||
	    probe_is(probe, PROBE_SYSCALL))
		return true;
	if (family->hook == HOOK_TRACEPOINT)
		return all_sites_match(probe, own_tracepoints);
	return family->hook == HOOK_FUNCTION && all_sites_match(probe, own_functions);
}

bool hooks_enter_exec(const struct probe *probe)
{
	static const char *const entries[] = { "sys_enter_execve*", SYSCALL_PREFIX "execve*",
					       NULL };

	return !probe_is(probe, PROBE_RETURN) && all_sites_match(probe, entries);
}

bool hooks_are_native_calls(const struct probe *probe)
{
	vec_for_each(site, &probe->sites)
		if (starts_with(site->name, "syscalls/") || starts_with(site->name, SYSCALL_PREFIX))
			return true;
	return probe->target && starts_with(probe->target, SYSCALL_PREFIX);
}
