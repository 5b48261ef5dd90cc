/* A plain libbpf script that looks at the registers of a return, as a uretprobe has them. */
#include <vmlinux.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "GPL";

__u64 popped, returned_to, result, sleepable_result, sleepable_returned_to;
static __u64 entry_sp;

SEC("uprobe")
int enter(struct pt_regs *ctx)
{
	entry_sp = PT_REGS_SP(ctx);
	return 0;
}

SEC("uretprobe")
int leave(struct pt_regs *ctx)
{
	popped = PT_REGS_SP(ctx) - entry_sp;
	returned_to = PT_REGS_IP(ctx);
	result = PT_REGS_RC(ctx);
	return 0;
}

SEC("uretprobe.s")
int leave_sleepable(struct pt_regs *ctx)
{
	sleepable_result = PT_REGS_RC(ctx);
	sleepable_returned_to = PT_REGS_IP_CORE(ctx);
	return 0;
}
