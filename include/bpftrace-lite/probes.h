/* Ways to declare a program, beside libbpf's own, and PMU counters. */
#pragma once

#include "control.h"
#include "probe_abi.h"

/*
 * BEGIN(name) { ... } runs once when tracing starts, END(name) when it ends, and EVERY(name, "1s")
 * in between. They run on the tool's thread, whatever the target, and return nothing.
 */
#define BEGIN(name) BTL_OWN_CALL(name, "btl.begin")
#define END(name) BTL_OWN_CALL(name, "btl.end")
#define EVERY(name, period) BTL_OWN_CALL(name, "btl.every/" period)

#define BTL_OWN_CALL(name, section)                                         \
	static __always_inline void btl_body_##name(void *ctx);             \
	SEC(section) int name(void *ctx)                                    \
	{                                                                   \
		volatile struct btl_control *control = btl_control_block(); \
                                                                            \
		if (!control)                                               \
			return 0;                                           \
		control->own_call_tid = (__u32)bpf_get_current_pid_tgid();  \
		btl_body_##name(ctx);                                       \
		control->own_call_tid = 0;                                  \
		return 0;                                                   \
	}                                                                   \
	static __always_inline void btl_body_##name(void *ctx)

/*
 * TRACEPOINT(system, name) { ... } is a program named after its tracepoint, whose fields are those
 * of ctx. The tool makes the type from the tracepoint's format.
 */
#define TRACEPOINT(system, name)             \
	SEC("tracepoint/" #system "/" #name) \
	int on_##name(struct tracepoint__##system##__##name *ctx)

/* The kernel address of a __data_loc field's contents. ctx->field.size is their size. */
#define tracepoint_data(field)                                                           \
	({                                                                               \
		const __u32 btl_place = *(volatile __u32 *)&ctx->field;                  \
		const __u32 btl_base =                                                   \
			_Generic(ctx->field, struct btl_data_loc : 0, struct btl_rel_loc \
				 : __builtin_offsetof(typeof(*ctx), field) + 4);         \
                                                                                         \
		(const char *)ctx + btl_base + (btl_place & 0xffff);                     \
	})

/*
 * SEC("entry/vfs_read") int ON_ENTRY(name, struct file *file, ...) takes up to six arguments, and
 * SEC("return/vfs_read") int ON_RETURN(name, long result) the result, from whichever probe the tool
 * chooses. Pointers are plain numbers to the verifier: follow them with BPF_CORE_READ().
 */
#define ON_ENTRY(name, ...) BTL_FUNCTION(name, btl_argument, ##__VA_ARGS__)
#define ON_RETURN(name, ...) BTL_FUNCTION(name, btl_result, ##__VA_ARGS__)

#define BTL_FUNCTION(name, read, ...)                                                         \
	name(void *ctx);                                                                      \
	const volatile __u8 btl_form_##name = BTL_FORM_REGISTERS;                             \
	static __always_inline int btl_body_##name(void *ctx, ##__VA_ARGS__);                 \
	int name(void *ctx)                                                                   \
	{                                                                                     \
		_Pragma("clang diagnostic push");                                             \
		_Pragma("clang diagnostic ignored \"-Wint-conversion\"");                     \
		return btl_body_##name(ctx BTL_VALUES(read, btl_form_##name, ##__VA_ARGS__)); \
		_Pragma("clang diagnostic pop");                                              \
	}                                                                                     \
	static __always_inline int btl_body_##name(void *ctx, ##__VA_ARGS__)

#define BTL_VALUES(read, form, ...)                                                      \
	BTL_SEVENTH(, ##__VA_ARGS__, BTL_VALUES6, BTL_VALUES5, BTL_VALUES4, BTL_VALUES3, \
		    BTL_VALUES2, BTL_VALUES1, BTL_VALUES0)                               \
	(read, form)
#define BTL_SEVENTH(none, a, b, c, d, e, f, seventh, ...) seventh
#define BTL_VALUES0(read, form)
#define BTL_VALUES1(read, form) , (void *)read(ctx, form, 0)
#define BTL_VALUES2(read, form) BTL_VALUES1(read, form), (void *)read(ctx, form, 1)
#define BTL_VALUES3(read, form) BTL_VALUES2(read, form), (void *)read(ctx, form, 2)
#define BTL_VALUES4(read, form) BTL_VALUES3(read, form), (void *)read(ctx, form, 3)
#define BTL_VALUES5(read, form) BTL_VALUES4(read, form), (void *)read(ctx, form, 4)
#define BTL_VALUES6(read, form) BTL_VALUES5(read, form), (void *)read(ctx, form, 5)

/* Words of struct pt_regs, whose order is the kernel's ABI. */
#if defined(__TARGET_ARCH_arm64)
#define BTL_ARGUMENT_WORD(n) (n)
#define BTL_RESULT_WORD 0
#else
#define BTL_ARGUMENT_WORD(n) ((n) < 4 ? 14 - (n) : 13 - (n)) /* di, si, dx, cx, r8, r9 */
#define BTL_RESULT_WORD 10				     /* ax */
#endif
#define BTL_SYSCALL_WORD 2 /* after the common fields and the call's number */

/* The verifier wants a constant offset from ctx, so the compiler must not merge two such loads. */
#define BTL_CONTEXT_WORD(ctx, index)                        \
	({                                                  \
		__u64 btl_word;                             \
                                                            \
		asm volatile("%0 = *(u64 *)(%1 + %2)"       \
			     : "=r"(btl_word)               \
			     : "r"(ctx), "i"(8 * (index))); \
		btl_word;                                   \
	})

/* The verifier knows the form, and drops the other branches. */
#define btl_argument(ctx, form, n)                                               \
	({                                                                       \
		__u64 btl_value = 0;                                             \
                                                                                 \
		if (form == BTL_FORM_TRAMPOLINE)                                 \
			bpf_get_func_arg(ctx, n, &btl_value);                    \
		else if (form == BTL_FORM_SYSCALL)                               \
			btl_value = BTL_CONTEXT_WORD(ctx, BTL_SYSCALL_WORD + n); \
		else                                                             \
			btl_value = BTL_CONTEXT_WORD(ctx, BTL_ARGUMENT_WORD(n)); \
		btl_value;                                                       \
	})

#define btl_result(ctx, form, n)                                                       \
	({                                                                             \
		_Static_assert(n == 0, "ON_RETURN() takes one parameter: the result"); \
		__u64 btl_value = 0;                                                   \
                                                                                       \
		if (form == BTL_FORM_TRAMPOLINE)                                       \
			bpf_get_func_ret(ctx, &btl_value);                             \
		else if (form == BTL_FORM_SYSCALL)                                     \
			btl_value = BTL_CONTEXT_WORD(ctx, BTL_SYSCALL_WORD);           \
		else                                                                   \
			btl_value = BTL_CONTEXT_WORD(ctx, BTL_RESULT_WORD);            \
		btl_value;                                                             \
	})

/*
 * COUNTER(name, "cycles") counts an event, named as for -e, on every CPU. counter_start(name) and
 * counter_stop(name, &count) give the current thread's share between the two, wherever it ran
 * meanwhile. counter_stop() is false if there was no start, or the counter could not be read.
 */
#define COUNTER(name, event)                                                           \
	const volatile char btl_counted_##name[] = event;                              \
	struct {                                                                       \
		__uint(type, 4 /* BPF_MAP_TYPE_PERF_EVENT_ARRAY */);                   \
		__uint(key_size, sizeof(__u32));                                       \
		__uint(value_size, sizeof(__u32));                                     \
	} btl_counter_##name SEC(".maps");                                             \
	struct {                                                                       \
		__uint(type, 1 /* BPF_MAP_TYPE_HASH */);                               \
		__uint(max_entries, BTL_COUNTED_THREADS);                              \
		__uint(key_size, sizeof(__u64));                                       \
		__uint(value_size, sizeof(struct btl_share));                          \
	} btl_shares_##name SEC(".maps");                                              \
	struct {                                                                       \
		__uint(type, 2 /* BPF_MAP_TYPE_ARRAY */);                              \
		__uint(max_entries, 1);                                                \
		__uint(key_size, sizeof(__u32));                                       \
		__uint(value_size, sizeof(__u64));                                     \
	} btl_unread_##name SEC(".maps");                                              \
	SEC("raw_tp/sched_switch") int btl_switch_##name(__u64 *ctx)                   \
	{                                                                              \
		btl_share_switch(&btl_counter_##name, &btl_shares_##name, ctx[1], 1);  \
		btl_share_switch(&btl_counter_##name, &btl_shares_##name, ctx[2], -1); \
		return 0;                                                              \
	}                                                                              \
	struct btl_share

#define counter_start(name) \
	btl_share_start(&btl_counter_##name, &btl_shares_##name, &btl_unread_##name)
#define counter_stop(name, count) \
	btl_share_stop(&btl_counter_##name, &btl_shares_##name, &btl_unread_##name, count)

/* Reads this CPU's own count since the run began. False if it cannot be read. */
#define counter_read(name, count) btl_read_counter(&btl_counter_##name, count)

#define BTL_COUNTED_THREADS 16384

/* A thread's own count is its CPU's plus `offset`, which each context switch adjusts. */
struct btl_share {
	__u64 start, offset;
	__u32 tid; /* the key is a task's address, which a later task may get */
	__u32 switches;
	__u64 broken;
};

/* Some kernels refuse bpf_perf_event_read_value() in kprobes. This older call returns -errno. */
static __always_inline int btl_read_counter(void *counter, __u64 *count)
{
	*count = bpf_perf_event_read(counter, 0xffffffff /* BPF_F_CURRENT_CPU */);
	return *count < (__u64)-4095;
}

static __always_inline void btl_share_switch(void *counter, void *shares, __u64 task, __s64 sign)
{
	struct btl_share *share = bpf_map_lookup_elem(shares, &task);
	__u64 count;

	if (!share)
		return;
	if (!btl_read_counter(counter, &count))
		share->broken = 1;
	share->offset += sign * count;
	share->switches++;
}

/* A uprobe's program may itself be switched out, between the counter and the offset. */
static __always_inline int btl_share_read(void *counter, volatile struct btl_share *share,
					  __u64 *count)
{
	for (int tries = 0; tries < 3; tries++) {
		const __u32 switches = share->switches;

		if (!btl_read_counter(counter, count))
			return 0;
		*count += share->offset;
		if (switches == share->switches)
			return 1;
	}
	return 0;
}

static __always_inline void btl_count_unread(void *unread)
{
	__u32 zero = 0;
	__u64 *failures = bpf_map_lookup_elem(unread, &zero);

	if (failures)
		__sync_fetch_and_add(failures, 1);
}

static __always_inline void btl_share_start(void *counter, void *shares, void *unread)
{
	const __u64 task = bpf_get_current_task();
	const struct btl_share fresh = { .tid = (__u32)bpf_get_current_pid_tgid() };
	struct btl_share *share;

	if (!btl_wanted())
		return;
	bpf_map_update_elem(shares, &task, &fresh, 0 /* BPF_ANY */);
	share = bpf_map_lookup_elem(shares, &task);
	if (!share)
		btl_count_unread(unread);
	else if (!btl_share_read(counter, share, &share->start))
		share->broken = 1;
}

static __always_inline int btl_share_stop(void *counter, void *shares, void *unread, __u64 *count)
{
	const __u64 task = bpf_get_current_task();
	struct btl_share *share = bpf_map_lookup_elem(shares, &task);
	int valid;

	*count = 0;
	if (!share)
		return 0;
	valid = share->tid == (__u32)bpf_get_current_pid_tgid();
	if (valid && (!btl_share_read(counter, share, count) || share->broken)) {
		btl_count_unread(unread);
		valid = 0;
	}
	*count = valid ? *count - share->start : 0;
	bpf_map_delete_elem(shares, &task);
	return valid;
}
