/* A plain libbpf script that forgets its licence. */
#include <vmlinux.h>

#include <bpf/bpf_helpers.h>

u64 task;

SEC("raw_tp/task_rename")
int unlicensed(void *ctx)
{
	task = bpf_get_current_task(); /* unlicensed */
	return 0;
}
