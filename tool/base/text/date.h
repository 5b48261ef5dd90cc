/* Wall-clock times, given in nanoseconds since 1970, to the millisecond. */
#pragma once

#include "base/containers/out.h"

/* 2026-03-01 14:05:09.250 */
void out_local_time(struct out *out, u64 wall_ns);

/* As in RFC 3339: 2026-03-01T13:05:09.250Z */
void out_utc_time(struct out *out, u64 wall_ns);
