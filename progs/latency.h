/*
 * The programs of `latency`: enter and leave for a function, and start, end and abandon for two
 * probes.
 *
 * Under --label this is an included file of a script. Such a file must not begin its variables with
 * a macro: clang 14 would embed no source for it, and the tool would compile it twice.
 */
#pragma once

#include "prelude.h"

#include "call_id.h"
#include "latency_sampling.h"
#include "stopwatch.h"

#if defined(__TARGET_ARCH_arm64)
#define RETURN_ADDRESS_SIZE 0
#else
#define RETURN_ADDRESS_SIZE 8
#define REGISTERS_SIZE (21 * 8) /* struct pt_regs */
#endif

const volatile __u64 threshold_ns = -1;
BTL_DECLARED(LATENCY_THRESHOLD);

/* START and END are one probe, on which two programs would run in no set order. */
const volatile __u8 start_also_ends = 0;

struct {
	__uint(type, 6 /* BPF_MAP_TYPE_PERCPU_ARRAY */);
	__uint(max_entries, SPAN_COUNTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__s64));
} LATENCY_SPAN_COUNTS_MAP SEC(".maps");

#include "latency_keys.h"

#ifdef LABEL_VARIABLES
#include "latency_label.h"
#else
STOPWATCH(calls);
EVENT(slow_call, { IF_EACH(probe_t function;) __s64 result; });

/* Only for the target. Both return whether they did. */
static __always_inline int start_timing(void *ctx, __u64 id, __u64 ids)
{
	BTL_WATCH_KEY(calls, id);
	return btl_start(&BTL_AGGREGATE_STATE(calls), &BTL_CELLS_MAP(calls), &btl_key, ids);
}

static __always_inline int end_timing(void *ctx, __u64 id, long result, __u32 function)
{
	__u64 ns;

	if (!stopwatch_stop(calls, &ns, id))
		return 0;
	add_latency(ns, function);
	sample_call(ctx, ns);
	if (ns >= threshold_ns)
		emit_span(slow_call, ns, IF_EACH(.function = function, ).result = result);
	return 1;
}

#define entry_call_id user_call_id
#endif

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

/*
 * From Linux 6.14, the return probe of a multi-link has no stack pointer to rely on. On arm64 it
 * has the frame pointer. On x86 its registers are saved just below the return address, or on some
 * kernels over it.
 */
static __always_inline __u64 matched_call_id(void *ctx, __u32 function, int returning)
{
#if defined(__TARGET_ARCH_arm64)
	return BTL_CONTEXT_WORD(ctx, FRAME_POINTER_WORD) + FUNCTION_SALT(function);
#else
	const __u64 place = returning ? address_of(ctx) + REGISTERS_SIZE : btl_stack_pointer(ctx);
	const struct stopwatch_key key = { .number = place + FUNCTION_SALT(function) };

	if (returning && !bpf_map_lookup_elem(&BTL_CELLS_MAP(calls), &key))
		return key.number - RETURN_ADDRESS_SIZE;
	return key.number;
#endif
}

#define call_id(program, user_id, function, returning)                                   \
	(btl_call_form_##program.is_user ?                                               \
		 user_id(ctx, btl_call_form_##program.is_go) + FUNCTION_SALT(function) : \
	 (function) && btl_form_##program == BTL_FORM_REGISTERS ?                        \
		 matched_call_id(ctx, function, returning) :                             \
		 kernel_call_id(ctx, btl_form_##program, returning))

SEC("?entry")
int ON_ENTRY(enter)
{
	__u32 function;

	if (!btl_wanted())
		return 0;
	function = current_function();
	start_timing(ctx, call_id(enter, entry_call_id, function, 0),
		     btl_timed_ids(btl_call_form_enter.is_go));
	return 0;
}

SEC("?return")
int ON_RETURN(leave, long result)
{
	__u32 function;

#ifdef EACH_FUNCTION
	if (!btl_wanted() && !btl_filters_cpus())
		return 0;
#endif
	function = current_function();
	end_timing(ctx, call_id(leave, user_call_id, function, 1), result, function);
	return 0;
}

#ifndef EACH_FUNCTION
static __always_inline void count_spans(__u32 which, __s64 change)
{
	__s64 *count = bpf_map_lookup_elem(&LATENCY_SPAN_COUNTS_MAP, &which);

	if (count)
		__sync_fetch_and_add(count, change);
}

/* Also on a CPU that -C leaves out, so that no later END finds this start. */
static __always_inline void abandon_span(void)
{
	const struct stopwatch_key key = { .number = bpf_get_current_task() };
	btl_word ns;

	if ((btl_wanted() || btl_filters_cpus()) && btl_stop(&BTL_CELLS_MAP(calls), &key, &ns))
		count_spans(SPANS_ABANDONED, 1);
}

static __always_inline void end_span(void *ctx)
{
	if (!btl_wanted())
		abandon_span();
	else if (end_timing(ctx, bpf_get_current_task(), 0, 0))
		count_spans(SPANS_UNENDED, -1);
}

SEC("?entry")
int ON_ENTRY(start)
{
	if (start_also_ends)
		end_span(ctx);
	else
		abandon_span();
	if (btl_wanted() && start_timing(ctx, bpf_get_current_task(), btl_timed_ids(0)))
		count_spans(SPANS_UNENDED, 1);
	return 0;
}

SEC("?entry")
int ON_ENTRY(end)
{
	end_span(ctx);
	return 0;
}

SEC("?entry")
int ON_ENTRY(abandon)
{
	abandon_span();
	return 0;
}
#endif
