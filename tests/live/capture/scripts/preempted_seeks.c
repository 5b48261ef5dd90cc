/* Stamps events as a program would that had been preempted since it read the clock, at boot. */
#include <bpftrace-lite.h>

#include "../workloads/seeker.h"

EVENT(seek, { u64 number; });

#undef btl_send_call
#define btl_send_call(type) send_late(ctx, BTL_CALL.first, BTL_CALL.stamp, *btl_buffer)

static __always_inline void send_late(void *ctx, u32 first, u64 stamp, u64 number)
{
	const struct {
		struct btl_stamped head;
		u64 number;
	} sample = { { stamp << BTL_STAMP_SHIFT | bpf_get_current_pid_tgid(), 1 }, number };

	btl_send(ctx, &btl_output, first, &sample, sizeof(sample));
}

SEC("tracepoint/syscalls/sys_enter_lseek")
int on_seek(struct trace_event_raw_sys_enter *ctx)
{
	if (ctx->args[2] == SEEKER_MARK)
		emit(seek, .number = ctx->args[1]);
	return 0;
}
