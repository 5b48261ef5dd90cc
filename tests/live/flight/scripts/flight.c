/* Follows staller's orders: a numbered event, a span from the time VALUE, or that and a dump(). */
#include <bpftrace-lite.h>

#include "../workloads/staller.h"

EVENT(step, { u64 number; });
EVENT(slow, { u64 start; });
EVENT(reason, { u64 start; });
HIST(numbers);

SEC("raw_tp/sys_enter")
int BPF_PROG(on_order, struct pt_regs *regs)
{
	const u64 value = PT_REGS_PARM2_CORE_SYSCALL(regs);
	const u64 order = PT_REGS_PARM3_CORE_SYSCALL(regs);
	const u64 ns = value ? bpf_ktime_get_ns() - value : 0;

	if ((int)PT_REGS_PARM1_CORE_SYSCALL(regs) != STALLER_FD)
		return 0;
	if (order == STALLER_EMIT) {
		emit(step, .number = value);
		hist(numbers, value);
	} else if (order == STALLER_SPAN) {
		emit_span(slow, ns, .start = value);
	} else if (order == STALLER_CALL) {
		emit_span(reason, ns, .start = value);
		dump();
	}
	return 0;
}
