/*
 * The programs of `latency`. The includer declares the histogram latency_ns, and defines
 * add_latency() to update it.
 */
#pragma once

#include "prelude.h"

#if defined(__TARGET_ARCH_arm64)
#define STACK_POINTER_WORD 31
#define return_address_size(ctx) 0
#else
#define STACK_POINTER_WORD 19
#define CODE_SEGMENT_WORD 17
#define USER32_CODE_SEGMENT 0x23
#define return_address_size(ctx) \
	((__u16)BTL_CONTEXT_WORD(ctx, CODE_SEGMENT_WORD) == USER32_CODE_SEGMENT ? 4 : 8)
#endif

const volatile __u64 threshold_ns = -1;

STOPWATCH(calls);
EVENT(slow_call, { __s64 result; });

/*
 * A call is known by its thread and its place on the stack. Unlike a count of the depth, that
 * still pairs the right entry and return after a longjmp(), or a return that the kernel missed.
 */
static __always_inline __u64 call_id(void *ctx, __u8 form, int returning)
{
	__u32 frame = 0;

	if (form == BTL_FORM_TRAMPOLINE) {
		void *on_stack = ctx; /* the verifier allows no arithmetic on ctx itself */

		bpf_probe_read_kernel(&frame, sizeof(frame), &on_stack);
	} else if (form == BTL_FORM_REGISTERS) {
		frame = BTL_CONTEXT_WORD(ctx, STACK_POINTER_WORD);
		frame -= returning ? return_address_size(ctx) : 0;
	}
	return bpf_get_current_pid_tgid() << 32 | frame;
}

SEC("entry")
int ON_ENTRY(enter)
{
	stopwatch_start(calls, call_id(ctx, btl_form_enter, 0));
	return 0;
}

SEC("return")
int ON_RETURN(leave, long result)
{
	__u64 ns;

	if (!stopwatch_stop(calls, &ns, call_id(ctx, btl_form_leave, 1)))
		return 0;
	add_latency(ns);
	if (ns >= threshold_ns)
		emit_span(slow_call, ns, .result = result);
	return 0;
}
