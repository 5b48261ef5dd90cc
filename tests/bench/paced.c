/*
 * For each line "SECONDS CALLS" of input, keeps every CPU busy for that long, and makes that many
 * lseek() calls a second on each. Then prints an empty line.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long seconds, calls_per_second;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *call(void *unused)
{
	const long start = now_ns();

	for (long done = 1; done <= seconds * calls_per_second; done++) {
		while (now_ns() < start + done * 1000000000 / calls_per_second)
			;
		syscall(SYS_lseek, -1L, done, 0L);
	}
	return unused;
}

int main(void)
{
	const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	pthread_t *threads = calloc(cpus, sizeof(*threads));
	char line[64], *rest;

	while (threads && fgets(line, sizeof(line), stdin)) {
		seconds = strtol(line, &rest, 10);
		calls_per_second = strtol(rest, NULL, 10);
		for (long i = 0; i < cpus; i++)
			pthread_create(&threads[i], NULL, call, NULL);
		for (long i = 0; i < cpus; i++)
			pthread_join(threads[i], NULL);
		puts("");
		fflush(stdout);
	}
	free(threads);
	return 0;
}
