/*
 * Each new program, with its arguments and its parent.
 *
 *	bpftrace-lite run new_processes
 */
#include <bpftrace-lite.h>

#define ARGUMENTS_MAX 1024

EVENT(exec, {
	u32 parent;
	bool cut;
	char arguments[ARGUMENTS_MAX];
});

SEC("raw_tp/sched_process_exec")
int BPF_PROG(started, struct task_struct *task)
{
	/* By now the kernel has laid the arguments end to end on the new stack. */
	const u64 start = BPF_CORE_READ(task, mm, arg_start);
	const u64 size = BPF_CORE_READ(task, mm, arg_end) - start;
	const u32 parent = task_pid(BPF_CORE_READ(task, real_parent));

	emit_with(exec, event, .parent = parent, .cut = size > ARGUMENTS_MAX) {
		const u64 kept = size < ARGUMENTS_MAX ? size : ARGUMENTS_MAX;

		bpf_probe_read_user(event->arguments, kept, (void *)start);
		for (u32 i = 0; i + 1 < kept; i++)
			event->arguments[i] |= !event->arguments[i] * ' ';
	}
	return 0;
}
