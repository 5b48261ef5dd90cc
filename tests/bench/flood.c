/*
 * The benchmarks' workload. For each line "THREADS CALLS" of input, every thread makes that many
 * lseek() calls flat out. Prints the nanoseconds per call of the fastest batch.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define THREADS_MAX 16
#define BATCH 64
#define STRETCH 512

static void left(long first, long path);
static void right(long first, long path);

/* The bits of `path` choose among many call stacks. */
static inline __attribute__((always_inline)) void descend(long first, long path)
{
	if (path <= 1)
		for (long i = 0; i < BATCH; i++)
			syscall(SYS_lseek, -1L, first + i, 0L);
	else if (path & 1)
		left(first, path >> 1);
	else
		right(first, path >> 1);
}

__attribute__((noinline)) static void left(long first, long path)
{
	descend(first, path);
	__asm__ volatile("nop");
}

__attribute__((noinline)) static void right(long first, long path)
{
	descend(first, path);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

struct caller {
	pthread_t thread;
	long calls;
	double least_ns; /* for a stretch */
};

static void *call(void *context)
{
	struct caller *caller = context;
	double start = now_ns();

	for (long done = 0; done < caller->calls; done += BATCH) {
		descend(done, 256 + done / BATCH % 256);
		if ((done + BATCH) % STRETCH == 0) {
			const double end = now_ns();

			if (!caller->least_ns || end - start < caller->least_ns)
				caller->least_ns = end - start;
			start = end;
		}
	}
	return NULL;
}

int main(void)
{
	char line[64], *rest;

	while (fgets(line, sizeof(line), stdin)) {
		const long threads = strtol(line, &rest, 10) % (THREADS_MAX + 1);
		const long calls = strtol(rest, NULL, 10);
		struct caller callers[THREADS_MAX] = {};

		for (long i = 0; i < threads; i++) {
			callers[i].calls = calls;
			pthread_create(&callers[i].thread, NULL, call, &callers[i]);
		}
		for (long i = 0; i < threads; i++)
			pthread_join(callers[i].thread, NULL);
		printf("%.1f\n", callers[0].least_ns / STRETCH);
		fflush(stdout);
	}
	return 0;
}
