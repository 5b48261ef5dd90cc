/* PMU counters, read from a script. */
#pragma once

#include "control.h"
#include "probe_abi.h"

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
	SEC("raw_tp/sched_process_free") int btl_free_##name(__u64 *ctx)               \
	{                                                                              \
		const __u64 task = ctx[0];                                             \
                                                                                       \
		bpf_map_delete_elem(&btl_shares_##name, &task);                        \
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

/* A thread's count is its CPU's count plus `offset`, which each context switch adjusts. */
struct btl_share {
	__u64 start, offset;
	__u32 switches; /* odd while the thread is switched out */
	__u32 broken;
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
	/* Switches out and in take turns. If one was missed, the offset is far off. */
	if (!btl_read_counter(counter, &count) || share->switches % 2 != (sign < 0))
		share->broken = 1;
	share->offset += sign * count;
	share->switches++;
}

/*
 * Retries if the program is preempted between reading the counter and the offset, as a uprobe's can
 * be.
 */
static __always_inline int btl_share_read(void *counter, volatile struct btl_share *share,
					  __u64 *count)
{
	for (int tries = 0; tries < 3; tries++) {
		const __u32 switches = share->switches;

		if (switches % 2 || !btl_read_counter(counter, count))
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
	const struct btl_share fresh = {};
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
	valid = btl_share_read(counter, share, count) && !share->broken;
	if (!valid)
		btl_count_unread(unread);
	*count = valid ? *count - share->start : 0;
	bpf_map_delete_elem(shares, &task);
	return valid;
}
