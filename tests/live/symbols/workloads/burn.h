/* Uses CPU time in the function that it is inlined into, however loaded the machine is. */
#pragma once

#include <time.h>

#define FRAME __attribute__((noinline, used))

static inline __attribute__((always_inline)) void burn(long milliseconds)
{
	const clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);

	do {
		for (volatile int i = 0; i < 100000; i++)
			;
	} while (clock() < end);
}
