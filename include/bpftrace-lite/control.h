/*
 * The target filter, and the function that all output goes through. This needs libbpf's helpers but
 * none of the kernel's types, so plain libbpf scripts can use it too.
 */
#pragma once

#include "abi.h"
#include "output_helper.h"

/* The tool defines this for `build` and for -g. Without it, the kernel copies each event's stack.
 */
#ifdef BTL_WHOLE_STACKS
#include "stack_copy.h"
#define btl_copy_event_stack(ctx) (btl_copies_stacks && btl_copy_stack(ctx, BTL_FOR_EVENT))
#else
#define btl_copy_event_stack(ctx) 0
#endif

struct {
	__uint(type, 2 /* BPF_MAP_TYPE_ARRAY */);
	__uint(map_flags, 1 << 10 /* BPF_F_MMAPABLE */);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct btl_control));
} btl_control SEC(".maps");
BTL_DECLARED(BTL_CONTROL_MAP);

struct {
	__uint(type, 6 /* BPF_MAP_TYPE_PERCPU_ARRAY */);
	__uint(max_entries, BTL_FAILURE_SLOTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} btl_failures SEC(".maps");
BTL_DECLARED(BTL_FAILURES_MAP);

/* Nonzero if the script opts out of the target filter. The tool sets it. */
const volatile __u32 btl_sees_everyone = 0;
BTL_DECLARED(BTL_SEES_EVERYONE_CONSTANT);

static __always_inline volatile struct btl_control *btl_control_block(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&btl_control, &zero);
}

static __always_inline int btl_has_bit(const volatile __u64 *bits, __u32 size, __u32 bit)
{
	return bits[bit / 64 % (size / 64)] >> bit % 64 & 1;
}

/* Whether the header's calls should act: tracing is on, and this task and CPU are in the target. */
static __always_inline int btl_wanted(void)
{
	volatile struct btl_control *control = btl_control_block();
	const __u64 ids = bpf_get_current_pid_tgid();
	const __u32 pid = ids >> 32;
	__u32 filter;

	if (!control)
		return 0;
	if (pid == control->self_pid) {
		if ((__u32)ids == control->own_call_tid)
			return 1;
		/* An interrupt or a switch that finds the tool running is about others. */
		if (!control->include_self && !btl_sees_everyone)
			return 0;
	}
	filter = control->filter;
#ifdef BTL_ON_ANY_CPU
	filter &= ~BTL_BY_CPU;
#endif
	if (btl_sees_everyone)
		filter &= BTL_STOPPED;
	if (filter & BTL_BY_PID && !btl_has_bit(control->pids, BTL_MAX_PIDS, pid))
		return 0;
	if (!(filter & ~BTL_BY_PID))
		return 1;
	if (filter & BTL_STOPPED)
		return 0;
	if (filter & BTL_BY_CPU &&
	    !btl_has_bit(control->cpus, BTL_MAX_CPUS, bpf_get_smp_processor_id()))
		return 0;
	return !(filter & BTL_BY_CGROUP) ||
	       bpf_get_current_ancestor_cgroup_id(control->cgroup_level) == control->cgroup_id;
}

static __always_inline void btl_count_failure(__u64 error)
{
	__u32 slot = error < BTL_FAILURE_SLOTS ? error : BTL_FAILURE_SLOTS - 1;
	__u64 *count = bpf_map_lookup_elem(&btl_failures, &slot);

	/* From clang 20 on, any stronger order takes an instruction that Linux 5.10 lacks. */
	if (count)
		__atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
}

/* Sends a payload to the row of `map` that starts at index `first`, and counts a failure. */
static __always_inline long btl_send(void *ctx, void *map, __u32 first, const void *data,
				     __u64 size)
{
	long result;

	(void)btl_copy_event_stack(ctx);
	result = btl_perf_event_output(ctx, map, first + bpf_get_smp_processor_id(), data, size);
	if (__builtin_expect(result < 0, 0))
		btl_count_failure(-result);
	return result;
}
