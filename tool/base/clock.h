/* The clock of record timestamps. */
#pragma once

#include <time.h>

#include "base/types.h"

/* CLOCK_MONOTONIC as the kernel stamps records with it: without a time namespace's offset. */
u64 monotonic_ns(void);

static inline u64 nanoseconds_of(const struct timespec *time)
{
	return time->tv_sec * NS_PER_SECOND + time->tv_nsec;
}
