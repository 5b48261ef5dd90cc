#include "script/tools/familiar.h"

#include <string.h>

#include "base/alloc.h"
#include "base/guard.h"
#include "base/text/suggest.h"

#define COUNT_VFS "run -x 'vfs_* { count(calls, probe()); }'"
#define TIME_SIGNING "latency libcrypto:RSA_sign"

/* docs/from-bpftrace.md has the same table. */
static const struct {
	const char *name, *command;
} familiar[] = {
	{ "bashreadline", "run -x 'return/bash:readline { printf(\"%s\", user_str(retval)); }'" },
	{ "biolatency", "run block_latency" },
	{ "biosnoop", "run block_requests" },
	{ "biostacks", "run block_stacks" },
	{ "bitesize", "run block_sizes" },
	{ "capable", "run capability_checks" },
	{ "cpuwalk", "run busy_cpus" },
	{ "dcsnoop", "run lookup_misses" },
	{ "drsnoop", "run reclaim_stalls" },
	{ "execsnoop", "run new_processes" },
	{ "exitsnoop", "run process_exits" },
	{ "ext4dist", "run file_io" },
	{ "ext4slower", "run file_io" },
	{ "fileslower", "run file_io" },
	{ "filetop", "run file_io" },
	{ "funclatency", "latency FUNCTION" },
	{ "futexctn", "run lock_waits" },
	{ "gethostlatency", "run name_lookups" },
	{ "killsnoop", "run signals" },
	{ "klockstat", "run kernel_locks" },
	{ "loads", "run runqueue_length" },
	{ "mdflush", "run block_requests" },
	{ "memleak", "run memory_leaks" },
	{ "naptime", "run sleeps" },
	{ "offcputime", "run off_cpu" },
	{ "oomkill", "run oom_kills" },
	{ "opensnoop", "run opened_files" },
	{ "pidpersec", "run fork_counts" },
	{ "profile", "profile" },
	{ "runqlat", "run runqueue_latency" },
	{ "runqlen", "run runqueue_length" },
	{ "runqslower", "run runqueue_latency" },
	{ "setuids", "run uid_changes" },
	{ "sigsnoop", "run signals" },
	{ "ssllatency", TIME_SIGNING },
	{ "sslsnoop", TIME_SIGNING " --threshold 0" },
	{ "statsnoop", "run stat_calls" },
	{ "swapin", "run swap_ins" },
	{ "syncsnoop", "run file_syncs" },
	{ "syscount", "run syscall_counts" },
	{ "tcpaccept", "run tcp_accepts" },
	{ "tcpconnect", "run tcp_connects" },
	{ "tcpconnlat", "run tcp_handshakes" },
	{ "tcpdrop", "run tcp_drops" },
	{ "tcplife", "run tcp_lives" },
	{ "tcpretrans", "run tcp_retransmits" },
	{ "tcpsynbl", "run tcp_backlog" },
	{ "threadsnoop", "run new_threads" },
	{ "vfscount", COUNT_VFS },
	{ "vfsstat", COUNT_VFS " --interval 1s" },
	{ "xfsdist", "run file_io" },
	{ "xfsslower", "run file_io" },
};

bool familiar_hint(const char *name, struct error *err)
{
	/* Distributions add to the names, as in biolatency-bpfcc. */
	AUTO_FREE char *stem = xstrndup(name, strcspn(name, "-"));
	struct suggestions near = { .typed = stem };

	for (size_t i = 0; i < ARRAY_SIZE(familiar); i++)
		suggest_offer(&near, familiar[i].name);
	if (!near.count || near.best[0].distance > 1)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(familiar); i++)
		if (!strcmp(familiar[i].name, near.best[0].name))
			error_hint(err, "in place of %s, use: bpftrace-lite %s", familiar[i].name,
				   familiar[i].command);
	return true;
}
