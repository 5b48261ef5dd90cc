/*
 * The capabilities that each command needs, and those that it is denied. Needs kprobes or fentry.
 *
 *	bpftrace-lite run capability_checks -g -- ./program
 */
#include <bpftrace-lite/toolkit.h>

#define CAP_OPT_NOAUDIT 2

/* The kernel has these only as macros. An enum is shown by name. */
/* clang-format off */
enum capability {
	CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH, CAP_FOWNER, CAP_FSETID, CAP_KILL,
	CAP_SETGID, CAP_SETUID, CAP_SETPCAP, CAP_LINUX_IMMUTABLE, CAP_NET_BIND_SERVICE,
	CAP_NET_BROADCAST, CAP_NET_ADMIN, CAP_NET_RAW, CAP_IPC_LOCK, CAP_IPC_OWNER, CAP_SYS_MODULE,
	CAP_SYS_RAWIO, CAP_SYS_CHROOT, CAP_SYS_PTRACE, CAP_SYS_PACCT, CAP_SYS_ADMIN, CAP_SYS_BOOT,
	CAP_SYS_NICE, CAP_SYS_RESOURCE, CAP_SYS_TIME, CAP_SYS_TTY_CONFIG, CAP_MKNOD, CAP_LEASE,
	CAP_AUDIT_WRITE, CAP_AUDIT_CONTROL, CAP_SETFCAP, CAP_MAC_OVERRIDE, CAP_MAC_ADMIN,
	CAP_SYSLOG, CAP_WAKE_ALARM, CAP_BLOCK_SUSPEND, CAP_AUDIT_READ, CAP_PERFMON, CAP_BPF,
	CAP_CHECKPOINT_RESTORE
};
/* clang-format on */

struct use {
	comm_t comm;
	enum capability capability;
};

struct check {
	bool matters;
	enum capability capability;
};

PER_THREAD(checks, struct check);
COUNT(granted, struct use);
EVENT(denied, { enum capability capability; });

SEC("entry/security_capable")
int ON_ENTRY(asked, void *credentials, void *namespace, int capability, u32 options)
{
	struct check *check = per_thread(checks);

	/* The kernel does not audit a check whose answer it can do without. */
	if (check)
		*check = (struct check){ !(options & CAP_OPT_NOAUDIT), capability };
	return 0;
}

SEC("return/security_capable")
int ON_RETURN(answered, int error)
{
	struct check *check = per_thread(checks);

	if (!check || !check->matters)
		return 0;
	check->matters = false;
	if (error)
		emit(denied, .capability = check->capability);
	else
		count(granted, comm(), check->capability);
	return 0;
}
