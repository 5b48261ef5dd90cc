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
#endif

const volatile __u64 threshold_ns = -1;
BTL_DECLARED(LATENCY_THRESHOLD);

/* START and END are one probe, on which two programs would run in no set order. */
const volatile __u8 start_also_ends = 0;

/* Starts less ends. Those of them that no longer run at the end of the run were abandoned. */
struct {
	__uint(type, 6 /* BPF_MAP_TYPE_PERCPU_ARRAY */);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__s64));
} LATENCY_UNENDED_MAP SEC(".maps");

#if defined(PER_COMM)
HIST(latency_ns, comm_t);
#define add_latency(ns) hist(latency_ns, ns, comm())
#elif defined(PER_PROCESS)
struct process {
	__u32 pid;
	comm_t comm;
};

struct task_struct___latency {
	struct task_struct___latency *group_leader;
	char comm[16];
} __attribute__((preserve_access_index));

/* Threads may have names of their own. */
static __always_inline struct process current_process(void)
{
	const struct task_struct___latency *task = (void *)bpf_get_current_task();
	struct process process = { .pid = pid() };

	BPF_CORE_READ_STR_INTO(&process.comm, task, group_leader, comm);
	return process;
}

HIST(latency_ns, struct process);
#define add_latency(ns) hist(latency_ns, ns, current_process())
#else
HIST(latency_ns);
#define add_latency(ns) hist(latency_ns, ns)
#endif

#ifdef LABEL_VARIABLES
#include "latency_label.h"
#else
STOPWATCH(calls);
EVENT(slow_call, { __s64 result; });

/* Only for the target. Both return whether they did. */
static __always_inline int start_timing(void *ctx, __u64 id, __u64 ids)
{
	BTL_WATCH_KEY(calls, id);
	return btl_start(&BTL_AGGREGATE_STATE(calls), &BTL_CELLS_MAP(calls), &btl_key, ids);
}

static __always_inline int end_timing(void *ctx, __u64 id, long result)
{
	__u64 ns;

	if (!stopwatch_stop(calls, &ns, id))
		return 0;
	add_latency(ns);
	sample_call(ctx, ns);
	if (ns >= threshold_ns)
		emit_span(slow_call, ns, .result = result);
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

#define call_id(program, user_id, returning)                                             \
	(btl_call_form_##program.is_user ? user_id(ctx, btl_call_form_##program.is_go) : \
					   kernel_call_id(ctx, btl_form_##program, returning))

SEC("?entry")
int ON_ENTRY(enter)
{
	if (btl_wanted())
		start_timing(ctx, call_id(enter, entry_call_id, 0),
			     btl_timed_ids(btl_call_form_enter.is_go));
	return 0;
}

SEC("?return")
int ON_RETURN(leave, long result)
{
	end_timing(ctx, call_id(leave, user_call_id, 1), result);
	return 0;
}

static __always_inline void count_unended(__s64 change)
{
	__u32 zero = 0;
	__s64 *count = bpf_map_lookup_elem(&LATENCY_UNENDED_MAP, &zero);

	if (count)
		__sync_fetch_and_add(count, change);
}

static __always_inline void end_span(void *ctx)
{
	if (end_timing(ctx, bpf_get_current_task(), 0))
		count_unended(-1);
}

static __always_inline void abandon_span(void)
{
	__u64 ns;

	(void)stopwatch_stop(calls, &ns, bpf_get_current_task());
}

SEC("?entry")
int ON_ENTRY(start)
{
	if (start_also_ends)
		end_span(ctx);
	/* On a CPU that -C leaves out: the next END must not find an older start. */
	if (!btl_wanted())
		abandon_span();
	else if (start_timing(ctx, bpf_get_current_task(), btl_timed_ids(0)))
		count_unended(1);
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
