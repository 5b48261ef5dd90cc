/*
 * The programs of `latency`. The includer declares the histogram latency_ns, and defines
 * add_latency() to update it.
 */
#pragma once

#include "prelude.h"

#include "call_id.h"
#include "stopwatch.h"

#if defined(__TARGET_ARCH_arm64)
#define RETURN_ADDRESS_SIZE 0
#else
#define RETURN_ADDRESS_SIZE 8
#endif

const volatile __u64 threshold_ns = -1;
BTL_DECLARED(LATENCY_THRESHOLD);

STOPWATCH(calls);
EVENT(slow_call, { __s64 result; });

/*
 * A call in the kernel is known by its place on the stack, which belongs to one thread whatever its
 * id. Unlike a count of the depth, that still pairs the right entry and return after a return that
 * the kernel missed. System calls do not nest.
 */
static __always_inline __u64 kernel_call_id(void *ctx, __u8 form, int returning)
{
	if (form == BTL_FORM_TRAMPOLINE)
		return address_of(ctx);
	if (form == BTL_FORM_REGISTERS)
		return btl_stack_pointer(ctx) - (returning ? RETURN_ADDRESS_SIZE : 0);
	return bpf_get_current_task();
}

#define call_id(program, returning)                                                           \
	(btl_call_form_##program.is_user ? user_call_id(ctx, btl_call_form_##program.is_go) : \
					   kernel_call_id(ctx, btl_form_##program, returning))

SEC("entry")
int ON_ENTRY(enter)
{
	btl_start_for(calls, btl_timed_ids(btl_call_form_enter.is_go), call_id(enter, 0));
	return 0;
}

SEC("return")
int ON_RETURN(leave, long result)
{
	__u64 ns;

	if (!stopwatch_stop(calls, &ns, call_id(leave, 1)))
		return 0;
	add_latency(ns);
	if (ns >= threshold_ns)
		emit_span(slow_call, ns, .result = result);
	return 0;
}
