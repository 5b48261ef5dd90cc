/* Work that takes the same CPU time on any machine, however busy. */
#pragma once

#include <time.h>

static inline long cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A macro, so that the time is its caller's. */
#define spin(ns)                                                    \
	for (const long end = cpu_time() + (ns); cpu_time() < end;) \
		for (volatile int i = 0; i < 20000; i++)
