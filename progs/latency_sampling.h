/*
 * Calls under --threshold never reach the tool, yet --slowest is to compare the slow with the
 * quick. So each CPU sends the durations of a few calls a second, chosen at random.
 */
#pragma once

#include "scheduler_abi.h"

#define SAMPLING_PERIOD_NS 1000000000ULL
#define SAMPLES_PER_PERIOD 16

const volatile __u8 samples_calls = 0;

/* The tool puts the map of scheduler.h in its place. */
struct {
	__uint(type, 4 /* BPF_MAP_TYPE_PERF_EVENT_ARRAY */);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} SCHEDULER_OUTPUT_MAP SEC(".maps");

struct call_rate {
	__u64 since, calls, calls_before;
};

struct {
	__uint(type, 6 /* BPF_MAP_TYPE_PERCPU_ARRAY */);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct call_rate));
} btl_call_rate SEC(".maps");

static __always_inline int is_chosen(struct call_rate *rate)
{
	const __u64 now = bpf_ktime_get_ns();
	__u64 expected;

	if (now - rate->since > SAMPLING_PERIOD_NS) {
		rate->since = now;
		rate->calls_before = rate->calls;
		rate->calls = 0;
	}
	expected = ++rate->calls > rate->calls_before ? rate->calls : rate->calls_before;
	return bpf_get_prandom_u32() % expected < SAMPLES_PER_PERIOD;
}

static __always_inline void sample_call(void *ctx, __u64 ns)
{
	struct scheduler_sampled_span span = { SCHEDULER_SAMPLED_SPAN, .duration = ns };
	__u32 zero = 0;
	struct call_rate *rate = samples_calls ? bpf_map_lookup_elem(&btl_call_rate, &zero) : 0;

	if (!rate || !is_chosen(rate))
		return;
	span.tid = tid();
	btl_perf_event_output(ctx, &SCHEDULER_OUTPUT_MAP, bpf_get_smp_processor_id(), &span,
			      sizeof(span));
}
