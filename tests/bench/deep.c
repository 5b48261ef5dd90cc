/* For each line of input, does that many million steps 20 frames deep, and prints their CPU time.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define OWN_FRAMES 16 /* beside main() and the C library's three */

static volatile unsigned long state;

static __attribute__((noinline)) void descend(int depth, long steps)
{
	volatile char locals[96];

	locals[0] = 0;
	if (depth > 1)
		descend(depth - 1, steps);
	while (depth == 1 && steps--)
		state = state * 6364136223846793005UL + 1;
	state += locals[0];
}

static long long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void)
{
	char line[32];

	while (fgets(line, sizeof(line), stdin)) {
		const long long start = cpu_ns();

		descend(OWN_FRAMES, strtol(line, NULL, 10) * 1000000);
		printf("%lld\n", cpu_ns() - start);
		fflush(stdout);
	}
	return 0;
}
