/* The headers that are built into the tool. Clang sees them in a virtual folder. */
#pragma once

#include "base/types.h"

#define HEADER_ROOT "/bpftrace-lite/"

/* Below it. These two are written for each script. */
#define KERNEL_TYPES "system/vmlinux.h"
#define TRACEPOINT_TYPES "system/tracepoints.h"

struct header {
	const char *name; /* below HEADER_ROOT */
	const char *text, *end;
};

extern const struct header built_in_headers[];
extern const size_t built_in_header_count;
