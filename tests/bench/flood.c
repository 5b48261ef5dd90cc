/*
 * The benchmarks' workload. For each line "THREADS CALLS" of input, every thread makes that many
 * lseek() calls flat out, and the nanoseconds that one took are printed.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define THREADS_MAX 16
#define BATCH 64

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

static void *call(void *count)
{
	for (long done = 0; done < *(const long *)count; done += BATCH)
		descend(done, 256 + done / BATCH % 256);
	return NULL;
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
	char line[64], *rest;

	while (fgets(line, sizeof(line), stdin)) {
		const long threads = strtol(line, &rest, 10) % (THREADS_MAX + 1);
		long calls = strtol(rest, NULL, 10);
		const double start = now_ns();
		pthread_t ids[THREADS_MAX];

		for (long i = 0; i < threads; i++)
			pthread_create(&ids[i], NULL, call, &calls);
		for (long i = 0; i < threads; i++)
			pthread_join(ids[i], NULL);
		printf("%.1f\n", (now_ns() - start) / (double)calls);
		fflush(stdout);
	}
	return 0;
}
