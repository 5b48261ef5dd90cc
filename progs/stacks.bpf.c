/* Copies the user stack ahead of a sample. The object also owns the maps of stack_copy.h. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include <bpftrace-lite/control.h>
#include <bpftrace-lite/stack_copy.h>

char LICENSE[] SEC("license") = "GPL";

/* An event takes one program, so on one that sees every task these also test the target. */
const volatile __u32 tests_target SEC(".rodata.target") = 0;

static __always_inline int copy_if_wanted(void *ctx, __u32 user)
{
	if (tests_target && !btl_wanted())
		return 0;
	btl_copy_stack(ctx, user);
	return 1;
}

SEC("?perf_event")
int btl_at_sample(void *ctx)
{
	return copy_if_wanted(ctx, BTL_FOR_SAMPLE);
}

SEC("?perf_event")
int btl_at_switch(void *ctx)
{
	return copy_if_wanted(ctx, BTL_FOR_SWITCH);
}
