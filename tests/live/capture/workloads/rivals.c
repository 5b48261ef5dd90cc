/*
 * Starts threads flat out on one CPU, while a real-time thread there keeps preempting that to fork.
 * Each of its children makes one lseek() call. Prints their number after `rivals SECONDS`.
 */
/* build: -pthread */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *nothing(void *unused)
{
	return unused;
}

static void *start_threads(void *unused)
{
	for (pthread_t thread; !pthread_create(&thread, NULL, nothing, NULL);)
		pthread_join(thread, NULL);
	return unused;
}

int main(int argc, char **argv)
{
	const time_t end = time(NULL) + strtol(argv[argc - 1], NULL, 10);
	pthread_t rival;
	cpu_set_t one;
	long children = 0;

	CPU_ZERO(&one);
	CPU_SET(0, &one);
	if (sched_setaffinity(0, sizeof(one), &one) ||
	    pthread_create(&rival, NULL, start_threads, NULL) ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		return 1;
	for (; time(NULL) < end; children++) {
		usleep(200 + children % 500);
		if (fork() == 0) {
			lseek(-1, 0, 0);
			_exit(0);
		}
		wait(NULL);
	}
	printf("%ld\n", children);
	return 0;
}
