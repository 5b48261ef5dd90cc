/* The events of -e, -F and -c, and the call stacks of -g, as perf_event_attr. */
#pragma once

#include <asm/perf_regs.h>
#include <linux/perf_event.h>

#include "base/error.h"
#include "capture/options.h"

#if defined(__x86_64__)
#define FRAME_REGISTERS \
	(1ULL << PERF_REG_X86_BP | 1ULL << PERF_REG_X86_SP | 1ULL << PERF_REG_X86_IP)
#define ALL_REGISTERS (((1ULL << PERF_REG_X86_64_MAX) - 1) & ~(0xfULL << PERF_REG_X86_DS))
#elif defined(__aarch64__)
#define FRAME_REGISTERS (0xfULL << PERF_REG_ARM64_X29)
#define ALL_REGISTERS ((1ULL << (PERF_REG_ARM64_PC + 1)) - 1)
#else
#error "only x86-64 and arm64 are supported"
#endif

struct sampled_event {
	char *name;
	struct perf_event_attr attr;
};

typedef VEC(struct sampled_event) sampled_list;

struct rate {
	u64 frequency, period;
};

/*
 * Appends the events of one -e: names with commas between them, and wildcards for tracepoints.
 * NULL means cycles, or cpu-clock without a PMU. The rate applies where a name has none of its own.
 */
int sampling_add(sampled_list *events, const char *names, struct rate rate, struct error *err);
void sampling_free(sampled_list *events);

/*
 * Where a call stack is taken. At some places the frame pointers miss the innermost callers, so the
 * top of the user stack is copied too. Each value is the number of bytes to copy.
 */
enum stack_origin {
	STACK_ANYWHERE = 0,
	STACK_AT_PROBE = 64,   /* perhaps a function's first instruction, before it has a frame */
	STACK_AT_SWITCH = 256, /* in a libc wrapper, which has no frame; taken even without -g */
};

/* For CALL_GRAPH_AUTO this asks for just the chain, and capture/stacks/ adds the rest. */
void sampling_add_stacks(struct perf_event_attr *attr, const struct capture_options *options,
			 enum stack_origin origin);
