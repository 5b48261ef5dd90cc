/* Lists every thread of the tool's pid namespace, and where it is if it is off its CPU. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include <bpftrace-lite/tasks.h>
#include "threads.h"

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct thread_info {
	__u32 cpu;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state, flags;
	int on_cpu;
	int pid, tgid;
	__u64 start_time;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};
#pragma clang attribute pop

char LICENSE[] SEC("license") = "GPL";

/* Too large for the stack. There is one reader. */
static struct listed_thread thread;

static __always_inline enum listed_state state_of(const struct task_struct *task)
{
	if (task->flags & PF_EXITING)
		return LISTED_EXITING;
	if (bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
		return LISTED_RUNNING;
	return task->__state ? LISTED_ASLEEP : LISTED_RUNNABLE;
}

static __always_inline void read_place(struct task_struct *task)
{
	const long size =
		bpf_get_task_stack(task, thread.kernel_stack, sizeof(thread.kernel_stack), 0);

	thread.depth = size > 0 ? (__u64)size / sizeof(__u64) : 0;
	thread.has_user_code = !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) &&
			       !bpf_probe_read_kernel(thread.registers, sizeof(thread.registers),
						      (void *)bpf_task_pt_regs(task));
}

SEC("iter/task")
int btl_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	thread.start_time = task->start_time;
	thread.global_pid = task->tgid;
	thread.global_tid = task->pid;
	thread.pid = task_pid(task);
	thread.tid = task_tid(task);
	thread.cpu = bpf_core_field_exists(task->thread_info.cpu) ? task->thread_info.cpu : 0;
	thread.state = state_of(task);
	thread.in_target = in_target(task);
	thread.has_user_code = thread.depth = 0;
	if (thread.in_target && (thread.state == LISTED_RUNNABLE || thread.state == LISTED_ASLEEP))
		read_place(task);
	bpf_seq_write(ctx->meta->seq, &thread, sizeof(thread));
	return 0;
}
