/* A sleepable program cannot send to a perf ring, yet may call bpf_printk(). */
#include <vmlinux.h>

#include <bpf/bpf_helpers.h>

__u64 copies;

SEC("uprobe.s/libc:syscall")
int called(struct pt_regs *ctx)
{
	__u8 byte;

	/* Only a sleepable program may call this. It fails, so that trace_pipe stays empty. */
	if (bpf_copy_from_user(&byte, 1, NULL))
		__sync_fetch_and_add(&copies, 1);
	else
		bpf_printk("address 0 holds %d", byte);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
