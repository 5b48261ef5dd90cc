/*
 * A server whose requests can be made to stall. Each line of input is an order, and is answered
 * with an empty line once it is done:
 *
 *   fast N    N requests that do not stall
 *   stall MS  one that waits for the helper, which waits this long for a timer
 *   hang      one that waits for the next line; it is answered twice, before and after
 *   emit N, span START, call START  what scripts/flight.c does
 *
 * handle() returns the number of stalls so far.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "staller.h"

#define KEPT __attribute__((noinline))

static sem_t asked, answered, never;
static long stall_ms, stalls;
static char line[64];

KEPT static void wait_for_timer(void)
{
	nanosleep(&(struct timespec){ stall_ms / 1000, stall_ms % 1000 * 1000000 }, NULL);
}

static void *help(void *unused)
{
	while (!sem_wait(&asked)) {
		wait_for_timer();
		sem_post(&answered);
	}
	return unused;
}

KEPT static void *sleep_for_ever(void *unused)
{
	sem_wait(&never);
	return unused;
}

static void answer(void)
{
	puts("");
	fflush(stdout);
}

/* Weak, so that the compiler makes no copies of it for constant arguments. */
__attribute__((weak)) long handle(long ms)
{
	if (ms < 0) {
		answer();
		return fgets(line, sizeof(line), stdin) ? stalls : -1;
	}
	if (!ms)
		return stalls;
	stall_ms = ms;
	sem_post(&asked);
	sem_wait(&answered);
	return ++stalls;
}

static void tell_script(long order, long value)
{
	syscall(SYS_lseek, STALLER_FD, value, order);
}

int main(void)
{
	volatile long result = 0;
	pthread_t thread;

	sem_init(&asked, 0, 0);
	sem_init(&answered, 0, 0);
	sem_init(&never, 0, 0);
	pthread_create(&thread, NULL, help, NULL);
	pthread_create(&thread, NULL, sleep_for_ever, NULL);
	for (long emitted = 0; fgets(line, sizeof(line), stdin); answer()) {
		long number = strtol(line + strcspn(line, " "), NULL, 10);

		if (!strncmp(line, "stall", 5))
			result = handle(number);
		else if (!strncmp(line, "hang", 4))
			result = handle(-1);
		else if (!strncmp(line, "span", 4))
			tell_script(STALLER_SPAN, number);
		else if (!strncmp(line, "call", 4))
			tell_script(STALLER_CALL, number);
		while (!strncmp(line, "fast", 4) && number--)
			result = handle(0);
		while (!strncmp(line, "emit", 4) && number--)
			tell_script(STALLER_EMIT, ++emitted);
	}
	return result < 0;
}
