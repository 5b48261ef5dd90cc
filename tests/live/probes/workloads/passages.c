/*
 * passages FILE STEP...: passes probes of every kind, and prints to FILE the times around each
 * pass.
 *
 *   +TEXT   the starts, with the arguments TEXT, the number of the step and -7
 *   cold    the same, with a text in a page that is not resident
 *   -       the ends
 *   fail    the probe shop:failure
 *   MS      sleeps
 *   thread  takes the next step in a thread of its own
 *   hang    says at which step, and reads its input
 */
/* build: -static */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NO_FOLDER (-7)

static FILE *report;
static char **steps;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

long opening(const char *text, long number, int negative);
void closing(void);
void dotted(void) __asm__("main.glob..func1");

__attribute__((noinline)) long opening(const char *text, long number, int negative)
{
	STAP_PROBE3(shop, order__start, text, number, negative);
	mkdirat(negative, text, number);
	return number + 100;
}

__attribute__((noinline)) void dotted(void)
{
	prctl(PR_SET_NAME, "closed");
}

__attribute__((noinline)) void closing(void)
{
	STAP_PROBE(shop, order__done);
	unlinkat(NO_FOLDER, "absent", 0);
	dotted();
}

static void *take_step(void *place)
{
	const long number = (char **)place - steps, before = now();
	const char *step = steps[number];

	if (*step == '+') {
		opening(step + 1, number, NO_FOLDER);
	} else if (!strcmp(step, "cold")) {
		opening(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), number,
			NO_FOLDER);
	} else if (*step == '-') {
		closing();
	} else if (!strcmp(step, "fail")) {
		STAP_PROBE(shop, failure);
	} else if (!strcmp(step, "hang")) {
		fprintf(stderr, "hanging at %ld\n", number);
		getchar();
	} else {
		usleep(1000 * strtol(step, NULL, 10));
	}
	fprintf(report, "%ld %ld\n", before, now());
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 2 || !(report = fopen(argv[1], "w")))
		return 2;
	steps = argv + 2;
	for (char **step = steps; *step; step++) {
		pthread_t thread;

		if (strcmp(*step, "thread") != 0)
			take_step(step);
		else if (!pthread_create(&thread, NULL, take_step, ++step))
			pthread_join(thread, NULL);
	}
	return fclose(report);
}
