/* An event and a histogram entry for each of seeker's calls. */
#include <bpftrace-lite.h>

#include "../workloads/seeker.h"

PARAM(u32, busy_loops, 0);
EVENT(seek, { u64 number; });
HIST(numbers);

static long burn(u32 index, void *unused)
{
	return 0;
}

SEC("raw_tp/sys_enter")
int BPF_PROG(on_seek, struct pt_regs *regs)
{
	const u64 number = PT_REGS_PARM2_CORE_SYSCALL(regs);

	if (PT_REGS_PARM3_CORE_SYSCALL(regs) != SEEKER_MARK ||
	    (int)PT_REGS_PARM1_CORE_SYSCALL(regs) != -1)
		return 0;
	if (busy_loops)
		bpf_loop(busy_loops, burn, NULL, 0);
	emit(seek, .number = number);
	hist(numbers, number);
	return 0;
}
