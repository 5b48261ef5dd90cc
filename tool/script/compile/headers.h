/* The headers that are built into the tool. Clang sees them in a virtual folder. */
#pragma once

#include "base/types.h"

#define HEADER_ROOT "/bpftrace-lite/"

struct header {
	const char *name; /* below HEADER_ROOT */
	const char *text, *end;
};

extern const struct header built_in_headers[];
extern const size_t built_in_header_count;
