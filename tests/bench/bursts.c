/*
 * A server's pace. For each line "1 CALLS" of input it makes that many lseek() calls, in bursts of
 * 50 that are half a millisecond apart. Prints the mean nanoseconds of a call, interrupts and all.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BURST 50
#define PAUSE_US 500

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double burst_ns(long first)
{
	const double start = now_ns();

	for (long i = 0; i < BURST; i++)
		syscall(SYS_lseek, -1L, first + i, 0L);
	return now_ns() - start;
}

int main(void)
{
	char line[64];

	while (fgets(line, sizeof(line), stdin)) {
		const long calls = strtol(line + 1, NULL, 10);
		double total = 0;

		for (long done = 0; done < calls; done += BURST) {
			usleep(PAUSE_US);
			total += burst_ns(done);
		}
		printf("%.1f\n", total / (double)calls);
		fflush(stdout);
	}
	return 0;
}
