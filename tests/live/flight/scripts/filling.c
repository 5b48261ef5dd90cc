/* Puts each number that staller emits into a map that has room for two. */
#include <bpftrace-lite.h>

#include "../workloads/staller.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 2);
	__type(key, u64);
	__type(value, u64);
} seen SEC(".maps");

SEC("raw_tp/sys_enter")
int BPF_PROG(on_order, struct pt_regs *regs)
{
	const u64 value = PT_REGS_PARM2_CORE_SYSCALL(regs);

	if ((int)PT_REGS_PARM1_CORE_SYSCALL(regs) == STALLER_FD)
		bpf_map_update_elem(&seen, &value, &value, BPF_ANY);
	return 0;
}
