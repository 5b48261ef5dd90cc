/*
 * Each call of the setuid() family, with the user ids that the thread then has.
 *
 *	bpftrace-lite run uid_changes
 */
#include <bpftrace-lite/toolkit.h>

EVENT(set_uid, {
	syscall_t call;
	errno_t result;
	u32 uid, euid, fsuid; /* as the initial user namespace numbers them */
});

SEC("return/syscall:set*uid")
int ON_RETURN(changed, long result)
{
	const struct cred *now = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), cred);

	emit(set_uid, .call = syscall_number(), .result = result,
	     .uid = BPF_CORE_READ(now, uid.val), .euid = BPF_CORE_READ(now, euid.val),
	     .fsuid = BPF_CORE_READ(now, fsuid.val));
	return 0;
}
