/* What --during, --off-cpu, --slowest and the --span options ask for. */
#pragma once

#include "base/types.h"

#define SPAN_WINDOW_DEFAULT_NS (5 * NS_PER_SECOND)
#define SPAN_WINDOW_MAX_NS (3600 * NS_PER_SECOND)
#define SPAN_JOURNAL_DEFAULT_SIZE (128 << 20)

enum span_scope {
	SCOPE_THREAD,
	SCOPE_CPU,
	SCOPE_ALL,
};

struct span_options {
	bool during;
	const char *event; /* NULL for the only event that is a span */
	enum span_scope scope;
	u64 window_ns;	  /* 0 for the default */
	u64 journal_size; /* in bytes; likewise */
	bool off_cpu, wakers;
	u32 slowest; /* how many spans to report */
};
