/*
 * Each process that ends, with its lifetime and its status or signal.
 *
 *	bpftrace-lite run process_exits --set failed_only=true
 */
#include <bpftrace-lite/toolkit.h>

#define SIGNAL_GROUP_EXIT 4

PARAM(bool, failed_only, false);
EVENT(process, {
	u32 pid, parent;
	u8 status;
	signal_t signal;
});
PER_THREAD(reported, u32);

/* Threads that exit together may each find that none is left. Only one of them may report. */
static bool is_first(void)
{
	u32 *flag = bpf_task_storage_get(&reported, bpf_get_current_task_btf()->group_leader, NULL,
					 BPF_LOCAL_STORAGE_GET_F_CREATE);

	return !flag || !__sync_lock_test_and_set(flag, 1);
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(exited, struct task_struct *task)
{
	struct signal_struct *group = BPF_CORE_READ(task, signal);
	const u64 born = BPF_CORE_READ(task, group_leader, start_time);
	const u32 code = BPF_CORE_READ(group, flags) & SIGNAL_GROUP_EXIT ?
				 BPF_CORE_READ(group, group_exit_code) :
				 BPF_CORE_READ(task, group_leader, exit_code);

	if (BPF_CORE_READ(group, live.counter) || (failed_only && !code) || !is_traced() ||
	    !is_first())
		return 0;
	emit_span(process, bpf_ktime_get_ns() - born, .pid = pid(),
		  .parent = task_pid(BPF_CORE_READ(task, real_parent)), .status = code >> 8,
		  .signal = code & 0x7f);
	return 0;
}
