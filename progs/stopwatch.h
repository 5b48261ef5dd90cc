/* What the tool and its own programs know of a script's stopwatches. */
#pragma once

#ifndef BPFTRACE_LITE_H
#include <linux/types.h>
#endif

#include <bpftrace-lite/aggregate_abi.h>

#define STOPWATCH_MAP btl_stopwatch
#define STOPWATCH_EXITED_MAP btl_exited
#define STOPWATCH_OUTLIVED_SECTION ".data.outlived"
#define LATENCY_THRESHOLD threshold_ns
#define LATENCY_SPAN_COUNTS_MAP btl_span_counts

/* The keys of that map. */
enum span_count {
	SPANS_UNENDED,	 /* starts less ends; those that no longer run were abandoned */
	SPANS_ABANDONED, /* the part of those that a probe has seen to be */
	SPAN_COUNTS
};

/* Of a stopwatch that goes by thread, or by an integer or pointer. */
struct stopwatch_key {
	struct btl_cell_id id;
	__u64 number;
};

#ifdef __bpf__
#include <bpftrace-lite/control.h>

/* Also true before the start, when nothing is timed yet. */
static __always_inline int has_run_ended(void)
{
	volatile struct btl_control *control = btl_control_block();

	return !control || control->filter & BTL_STOPPED;
}

/* The verifier allows no arithmetic on a program's context, so this makes a number of it. */
static __always_inline __u64 address_of(void *ctx)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &ctx);
	return address;
}
#endif
