#include "kernel/privileges.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/files/file.h"
#include "base/guard.h"

#define INITIAL_USER_NAMESPACE 0xeffffffdU /* the kernel's PROC_USER_INIT_INO */
#define INITIAL_PID_NAMESPACE 0xeffffffcU  /* and PROC_PID_INIT_INO */

static bool in_user_namespace(void)
{
	struct stat status;

	return !stat("/proc/self/ns/user", &status) && status.st_ino != INITIAL_USER_NAMESPACE;
}

bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, sets) && !in_user_namespace() &&
	       sets[CAP_TO_INDEX(capability)].effective >> capability % 32 & 1;
}

bool may_trace(void)
{
	return has_capability(CAP_SYS_ADMIN) ||
	       (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

const char *lockdown_mode(void)
{
	AUTO_FREE char *modes = read_setting("/sys/kernel/security/lockdown");

	if (modes && strstr(modes, "[confidentiality]"))
		return "confidentiality";
	return modes && strstr(modes, "[integrity]") ? "integrity" : NULL;
}

int explain_denial(struct error *err)
{
	const char *lockdown = lockdown_mode();

	if (in_user_namespace())
		return error_hint(err,
				  "root in a user namespace may not trace: run on the host, or "
				  "in a container started by root with --privileged");
	if (!may_trace())
		return error_hint(err,
				  "tracing needs root, or CAP_BPF and CAP_PERFMON: run it with "
				  "sudo");
	if (lockdown && !strcmp(lockdown, "confidentiality"))
		return error_hint(err,
				  "the kernel is in lockdown (confidentiality), which binds root "
				  "too: boot with lockdown=integrity, or without Secure Boot");
	if (prctl(PR_GET_SECCOMP) > 0)
		return error_hint(err, "a seccomp filter may forbid it: start the container with "
				       "--privileged, or allow bpf and perf_event_open");
	if (!has_capability(CAP_SYS_ADMIN) &&
	    read_number("/proc/sys/kernel/perf_event_paranoid", 0) > 2)
		return error_hint(err,
				  "above 2, kernel.perf_event_paranoid asks for CAP_SYS_ADMIN: "
				  "set it to 2, or run with sudo");
	if (!has_capability(CAP_SYS_ADMIN))
		return error_hint(err, "this may need CAP_SYS_ADMIN too: run it with sudo");
	return error_hint(err, "the kernel or a security module forbids it, even to root: "
			       "`bpftrace-lite check` shows what is allowed");
}

u32 pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) ? INITIAL_PID_NAMESPACE : status.st_ino;
}

bool in_initial_pid_namespace(void)
{
	return pid_namespace() == INITIAL_PID_NAMESPACE;
}
