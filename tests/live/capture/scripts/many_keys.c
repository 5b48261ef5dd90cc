/* An event for each of seeker's calls, and a count under one of many keys. */
#include <bpftrace-lite.h>

#include "../workloads/seeker.h"

PARAM(u32, keys, 100000);
EVENT(seek, { u64 number; });
COUNT(calls, u64);

SEC("raw_tp/sys_enter")
int BPF_PROG(on_seek, struct pt_regs *regs)
{
	const u64 number = PT_REGS_PARM2_CORE_SYSCALL(regs);

	if (PT_REGS_PARM3_CORE_SYSCALL(regs) != SEEKER_MARK ||
	    (int)PT_REGS_PARM1_CORE_SYSCALL(regs) != -1)
		return 0;
	emit(seek, .number = number);
	count(calls, number % keys);
	return 0;
}
