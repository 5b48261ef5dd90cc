/* Plain libbpf programs on hooks that only a guest may use. Pick them with --only. */
#include <vmlinux.h>

#include <bpf/bpf_helpers.h>

struct thread {
	int tid;
	char padding[2000];
} thread;

SEC("iter/task")
int lists(struct bpf_iter__task *ctx)
{
	const struct task_struct *task = ctx->task;

	if (task)
		BPF_SEQ_PRINTF(ctx->meta->seq, "%d %s\n", task->pid, task->comm);
	return 0;
}

SEC("iter/task")
int writes(struct bpf_iter__task *ctx)
{
	const struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	thread.tid = task->pid;
	bpf_seq_write(ctx->meta->seq, &thread, sizeof(thread));
	return 0;
}

SEC("kprobe/sys_getpgid")
int unprefixed(void *ctx)
{
	return bpf_printk("getpgid");
}

SEC("lsm/task_getpgid")
int security(void *ctx)
{
	bpf_printk("allowed");
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
