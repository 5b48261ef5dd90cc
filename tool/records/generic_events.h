/* perf's names for the kernel's generic hardware, software and cache events. */
#pragma once

#include <linux/perf_event.h>

#include "base/containers/out.h"

/* For PERF_TYPE_HARDWARE and PERF_TYPE_SOFTWARE. NULL past the last event of the type. */
const char *generic_event_name(u32 type, u64 config);

/* For PERF_TYPE_HW_CACHE. Appends nothing, and returns false, if `config` is not known. */
bool cache_event_name(struct out *out, u64 config);
