/*
 * Two threads on one CPU take turns, each after 18 us of work: about 50,000 context switches a
 * second. Each line of input is a number of requests, and is answered with the wall ns per switch.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define TURNS_PER_REQUEST 500
#define WORK_NS 18000

static int there[2], back[2];
static long work_rounds = 1000000;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

__attribute__((noinline)) static void work(void)
{
	unsigned long value = 1;

	for (long i = 0; i < work_rounds; i++)
		asm volatile("" : "=r"(value) : "0"(value * value));
}

static void calibrate(void)
{
	long least = 1000000000;

	for (int i = 0; i < 50; i++) {
		const long start = now(), ns = (work(), now() - start);

		least = ns < least ? ns : least;
	}
	work_rounds = work_rounds * WORK_NS / least;
}

static void *answer(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1;) {
		work();
		if (write(back[1], &byte, 1) != 1)
			abort();
	}
	return unused;
}

void serve(void);

__attribute__((noinline)) void serve(void)
{
	char byte = 0;

	for (int i = 0; i < TURNS_PER_REQUEST; i++) {
		work();
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			abort();
	}
}

int main(void)
{
	cpu_set_t one = {};
	pthread_t thread;
	char line[32];

	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) || pipe(there) || pipe(back) ||
	    pthread_create(&thread, NULL, answer, NULL))
		abort();
	calibrate();
	while (fgets(line, sizeof(line), stdin)) {
		const long requests = strtol(line, NULL, 10), start = now();

		for (long i = 0; i < requests; i++)
			serve();
		printf("%ld\n", (now() - start) / (2L * TURNS_PER_REQUEST * requests));
		fflush(stdout);
	}
	return 0;
}
